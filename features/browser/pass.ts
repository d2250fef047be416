import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import type { CDPSession, Page } from 'playwright-core';
import { messageOf } from '../../shared/errors.js';
import { clip, preview } from '../../shared/text.js';
import { ToolError } from '../../shared/tools/tool.js';
import { catchFiles } from './catch-files.js';
import { openPage, type Connection } from './connection.js';
import { MAX_URL_LENGTH } from '../reader/index.js';
import { refusalIn } from './network.js';
import type { BrowserSettings } from './options.js';
import { UncertainActionError, type PageState } from './results.js';

const MAX_NOTES = 20;
/** Playwright's own time-out comes first, and says more. This one is for a page that has stopped responding. */
export const GRACE_MS = 2000;
const QUIET_MS = 250;
const MAX_SETTLE_MS = 3000;

export interface Terms {
  settings: BrowserSettings;
  expiresAt: number;
  signal: AbortSignal | undefined;
  /** Counts an action, or throws if it may not start. */
  admit(): void | Promise<void>;
}

/** Chromium's own error page must not be cited as a site's. */
export const isErrorPage = (url: string): boolean => url.startsWith('chrome-error:');

function describe(error: unknown): string {
  const message = stripVTControlCharacters(messageOf(error)).replace(/^\w+\.\w+: (Error: )?/, '');
  if (message.includes('Download is starting'))
    return 'It is a file to download, which a page cannot show. Use a tool that reads a URL';
  const refusal = refusalIn(message);
  return refusal
    ? `The page, or where it redirects to, is ${refusal}`
    : clip(message.split('\nCall log:')[0]!.trim(), 800);
}

/** One owner's use of a page: its actions run one at a time, within the limits. */
export class Pass {
  readonly page: Page;
  /** Whether dialogs are accepted while the current action runs. */
  accepts = false;
  /** Whether the current action may have had its effect. */
  sent = false;
  /** Set where PDFs and other files are read in place of being shown. */
  caughtFile?: Awaited<ReturnType<typeof catchFiles>>;
  private readonly notes: string[] = [];
  private queue: Promise<unknown> = Promise.resolve();
  private lastRequestAt = 0;
  /** When the current action's time is up. */
  private deadline = 0;
  /** A navigation has failed, and Chromium has yet to put its error page up. */
  private errorIsDue = false;
  private readonly loading = new Set<unknown>();
  private readonly ended = new AbortController();
  private readonly expiry: NodeJS.Timeout;

  constructor(
    private readonly connection: Connection,
    readonly terms: Terms,
  ) {
    const { page } = connection;
    this.page = page;
    const finished = (request: unknown) => {
      if (this.loading.delete(request)) this.lastRequestAt = Date.now();
    };
    page.on('request', (request) => this.loading.add(request)).on('requestfinished', finished);
    page.on('requestfailed', (request) => {
      finished(request);
      const why = request.failure()?.errorText ?? '';
      const refusal = refusalIn(why);
      if (refusal) this.note(`Refused ${new URL(request.url()).origin}: ${refusal}`);
      // An aborted navigation, as for a download, leaves the page as it is.
      if (
        request.isNavigationRequest() &&
        request.frame() === page.mainFrame() &&
        !why.includes('ERR_ABORTED')
      )
        this.errorIsDue = !isErrorPage(page.url());
    });
    page.on('framenavigated', (frame) => {
      if (frame === page.mainFrame()) this.errorIsDue = false;
    });
    page.on('dialog', (dialog) => {
      const accepts = this.accepts || dialog.type() === 'beforeunload';
      this.note(`${accepts ? 'Accepted' : 'Dismissed'} a dialog: ${dialog.message()}`);
      (accepts ? dialog.accept() : dialog.dismiss()).catch(() => undefined);
    });
    page.context().on('page', (popUp) => {
      this.note(`Closed a pop-up: ${popUp.url()}`);
      popUp.close().catch(() => undefined);
    });
    page.setDefaultTimeout(terms.settings.limits.actionTimeout);
    this.expiry = setTimeout(
      () => void this.end('The browser reached its time limit'),
      terms.expiresAt - Date.now(),
    );
    const abort = () => void this.end('The browser was stopped');
    if (terms.signal?.aborted) abort();
    terms.signal?.addEventListener('abort', abort, { signal: this.ended.signal });
  }

  get isOver(): boolean {
    return this.ended.signal.aborted;
  }

  /** What the current action has left, as a Playwright time-out, for which 0 would mean none. */
  get timeLeft(): number {
    return Math.max(1, this.deadline - Date.now());
  }

  /** Resolves once no action can reach the page any more. */
  async end(why = 'The browser was closed'): Promise<void> {
    this.ended.abort(new ToolError(why));
    clearTimeout(this.expiry);
    await this.connection.close().catch(() => undefined);
    await this.queue;
  }

  /** Runs `work` as one action, after those before it. Its result comes with the page's state. */
  action<Result extends object>(work: () => Promise<Result>): Promise<Result & PageState> {
    const result = this.queue.then(async () => {
      this.ended.signal.throwIfAborted();
      await this.terms.admit();
      const { actionTimeout } = this.terms.settings.limits;
      this.deadline = Date.now() + actionTimeout;
      const stuck = setTimeout(() => void this.end('The page stopped responding'), actionTimeout + GRACE_MS);
      try {
        const found = await work();
        const title = preview(await this.page.title().catch(() => ''), 200);
        return { url: clip(this.page.url(), MAX_URL_LENGTH), title, notes: this.notes.splice(0), ...found };
      } catch (error) {
        const why = describe(this.isOver ? this.ended.signal.reason : error);
        throw this.sent
          ? new UncertainActionError(`The input may have reached the page: ${why}`)
          : new ToolError(why);
      } finally {
        clearTimeout(stuck);
        this.sent = false;
        this.accepts = false;
      }
    });
    this.queue = result.catch(() => undefined);
    return result;
  }

  /** Gives the page's scripts a moment to fetch and draw, within the action's time. */
  async settle(): Promise<void> {
    this.lastRequestAt = Date.now();
    const giveUpAt = Math.min(this.deadline, Date.now() + MAX_SETTLE_MS);
    const isBusy = () =>
      this.loading.size > 0 || this.errorIsDue || Date.now() - this.lastRequestAt < QUIET_MS;
    while (isBusy() && Date.now() < giveUpAt && !this.isOver) await sleep(25);
    // A response that breaks off after it has begun to show brings no error page.
    this.errorIsDue = false;
  }

  /** What the page shows. Its `id` changes when another loads, but not when a script rewrites the URL. */
  document(): Promise<{ id: string; url: string }> {
    return this.inSession(async (session) => {
      const { frame } = (await session.send('Page.getFrameTree')).frameTree;
      return { id: frame.loaderId, url: frame.url + (frame.urlFragment ?? '') };
    });
  }

  /** Runs `code` in an isolated world, where the page's scripts cannot redefine what it calls. */
  evaluate<Input, Result>(code: (input: Input) => Result, input: Input): Promise<Result> {
    return this.inSession(async (session) => {
      const { frameTree } = await session.send('Page.getFrameTree');
      const world = await session.send('Page.createIsolatedWorld', {
        frameId: frameTree.frame.id,
        worldName: 'perdure',
      });
      const { result, exceptionDetails } = await session.send('Runtime.callFunctionOn', {
        // Loaders built on esbuild wrap inner functions in a call to `__name`.
        functionDeclaration: `function (input) { const __name = (fn) => fn; return (${code.toString()})(input); }`,
        executionContextId: world.executionContextId,
        arguments: [{ value: input }],
        returnByValue: true,
      });
      if (exceptionDetails) throw new Error(exceptionDetails.exception?.description?.split('\n')[0]);
      return result.value as Result;
    });
  }

  private async inSession<Result>(work: (session: CDPSession) => Promise<Result>): Promise<Result> {
    const session = await this.page.context().newCDPSession(this.page);
    try {
      return await work(session);
    } finally {
      session.detach().catch(() => undefined);
    }
  }

  private note(text: string): void {
    const note = preview(text, 300);
    if (this.notes.length < MAX_NOTES && !this.notes.includes(note)) this.notes.push(note);
  }
}

export const outOfActions = ({ limits }: BrowserSettings): ToolError =>
  new ToolError(`The browser has used all of its ${limits.maxActions} actions`);

export async function openPass(
  settings: BrowserSettings,
  signal: AbortSignal | undefined,
  { readsFiles = false } = {},
): Promise<Pass> {
  signal?.throwIfAborted();
  const expiresAt = Date.now() + settings.limits.maxDuration;
  let actions = 0;
  const admit = () => {
    actions++;
    if (actions > settings.limits.maxActions) throw outOfActions(settings);
  };
  const pass = new Pass(await openPage(settings), { settings, expiresAt, signal, admit });
  try {
    if (readsFiles) pass.caughtFile = await catchFiles(pass.page);
  } catch (error) {
    await pass.end();
    throw error;
  }
  return pass;
}
