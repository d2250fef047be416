import { z } from 'zod';
import { messageOf } from '../../shared/errors.js';
import { aFunction, checked } from '../../shared/schemas/checks.js';
import { quoted } from '../../shared/text.js';
import { inSequence, defineToolkit, type Toolkit } from '../../shared/tools/toolkit.js';
import { defineTool, ToolError, type Tool, type ToolContext } from '../../shared/tools/tool.js';
import { toolResult } from '../../shared/trace/tool-result.js';
import { settingsOf, type Browser } from './browser.js';
import { START_MS } from './chromium.js';
import { HOW_TO_READ, LINKS, pageUrl, READING, roomIn, UNTRUSTED } from '../reader/index.js';
import { Target, type BrowserPage, type WholePage } from './page.js';
import { fitText, UncertainActionError, type PageState } from './results.js';
import { CONNECT_MS, leaseMs, SessionSettings, type BrowserSession, type SessionOptions } from './session.js';
import { From, shownContent, shownScreenshot, Url } from './shown.js';

const ACTIONS = ['navigate', 'click', 'fill', 'select', 'press'] as const;
type Action = (typeof ACTIONS)[number];

type NeedsApproval = (
  action: Action,
  input: { url?: string; target?: Target },
  ctx: ToolContext,
) => boolean | Promise<boolean>;

export interface SessionToolsOptions extends SessionOptions {
  /** Which actions wait for approval: a list, or a function of the action and its arguments. Default: none. */
  approval?: readonly Action[] | NeedsApproval;
}

const Options = SessionSettings.extend({
  approval: z
    .union(
      [z.array(z.enum(ACTIONS)), aFunction<NeedsApproval>()],
      `Expected a function, or a list of ${quoted([...ACTIONS])}`,
    )
    .default([]),
});

/** A key can do what a click does: Enter sends a form, and Space works a button. */
const isListed = (listed: Action[], action: Action) =>
  listed.includes(action) || (action === 'press' && listed.includes('click'));

async function outlined(page: BrowserPage, ctx: ToolContext, { from = 0, notes = [] as string[] } = {}) {
  const { outline, ...state } = await page.outline();
  const text = fitText(outline.slice(from), roomIn(ctx) * 0.8);
  const next = from + text.length < outline.length ? from + text.length : null;
  return toolResult({ text, data: { ...state, notes: [...notes, ...state.notes], next } });
}

type Input<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;
type Handler<Given> = (input: Given, session: BrowserSession, ctx: ToolContext) => Promise<unknown>;

/** Does an action, and gives the outline. One that went through is reported so, even if the page cannot be read after it. */
function acting<Given>(
  action: (page: BrowserPage, input: Given) => Promise<PageState & { status?: number | null }>,
): Handler<Given> {
  return (input, session, ctx) =>
    session.attach(async (page) => {
      const state = await action(page, input);
      const notes =
        (state.status ?? 0) >= 400 ? [`The server answered ${state.status}`, ...state.notes] : state.notes;
      return outlined(page, ctx, { notes }).catch((error: unknown) => ({
        ...state,
        notes: [...notes, `Done, but there is no outline: ${messageOf(error)}`],
      }));
    });
}

/** Tools that drive the Run's Browser Session. The model holds no handle. A batch's calls run in the order asked. */
export function sessionTools(browser: Browser, options: SessionToolsOptions = {}): Toolkit<Tool> {
  const settings = settingsOf('sessionTools', browser);
  const { approval, name, scope } = checked('sessionTools', Options, options);
  // Starting Chromium, waiting for a dead holder's lease, attaching, the action, and the outline after it.
  const callMs = START_MS + CONNECT_MS + 3 * leaseMs(settings);
  const needsApproval =
    typeof approval === 'function' ? approval : (action: Action) => isListed(approval, action);

  function tool<Shape extends z.ZodRawShape>(
    verb: string,
    description: string,
    shape: Shape,
    run: Handler<Input<Shape>>,
  ): Tool {
    const action = ACTIONS.find((each) => each === verb);
    const common = {
      name: `${name}_${verb}`,
      description,
      input: z.object(shape),
      timeout: callMs,
      async run(input: Input<Shape>, ctx: ToolContext) {
        try {
          return await run(input, browser.session(ctx, { name, scope }), ctx);
        } catch (error) {
          throw error instanceof UncertainActionError ? error : new ToolError(messageOf(error));
        }
      },
    };
    if (action) return defineTool({ ...common, approval: (input, ctx) => needsApproval(action, input, ctx) });
    return defineTool({
      ...common,
      execution: verb === 'scroll' ? 'ordinary' : verb === 'close' ? 'idempotent' : 'readonly',
    });
  }

  const tools = [
    tool(
      'navigate',
      `Open a URL in your browser, and get the page's outline. ${UNTRUSTED}`,
      { url: Url },
      async ({ url }, session, ctx) => {
        pageUrl(url, settings.network);
        await session.open();
        return acting((page) => page.navigate(url))(url, session, ctx);
      },
    ),
    tool('outline', "Get the current page's roles and names.", { from: From }, ({ from }, session, ctx) =>
      session.attach((page) => outlined(page, ctx, { from })),
    ),
    tool(
      'click',
      'Click an element.',
      { target: Target, acceptDialog: z.boolean().default(false) },
      acting((page, input) => page.click(input.target, input)),
    ),
    tool(
      'fill',
      "Replace a field's text.",
      { target: Target, text: z.string() },
      acting((page, { target, text }) => page.fill(target, text)),
    ),
    tool(
      'select',
      'Choose an option of a list, by its label.',
      { target: Target, option: z.string() },
      acting((page, { target, option }) => page.select(target, option)),
    ),
    tool(
      'press',
      'Press a key, such as Enter, in an element.',
      { target: Target, key: z.string().max(50) },
      acting((page, { target, key }) => page.press(target, key)),
    ),
    tool(
      'scroll',
      'Scroll down, or up if negative.',
      { pixels: z.int() },
      acting((page, { pixels }) => page.scroll(pixels)),
    ),
    tool('close', 'Close your browser, with its cookies.', {}, (_input, session) =>
      session.close().then(() => 'Closed.'),
    ),
  ];
  if (settings.outputs.includes('markdown'))
    tools.push(
      tool(
        'read',
        `Read the current page. ${HOW_TO_READ}`,
        { ...READING, links: LINKS },
        async (input, session, ctx) => {
          const page = await session.attach((each) => (each as WholePage).content());
          // All of it, since what a page says of an action is often beside its main content.
          return shownContent(page, { ...input, whole: true, links: !!input.links }, ctx);
        },
      ),
    );
  if (settings.outputs.includes('screenshot'))
    tools.push(
      tool('screenshot', 'See what is scrolled into view.', {}, (_input, session) =>
        session.attach((page) => page.screenshot()).then(shownScreenshot),
      ),
    );
  return defineToolkit({ name, tools: inSequence(`browser ${name}`, tools) });
}
