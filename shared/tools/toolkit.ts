import { Audience } from '../audience.js';
import { checked, configError } from '../schemas/checks.js';
import type { JsonObject } from '../json.js';
import type { AnyTool, RunContext, Tool } from './tool.js';
import { memoized } from '../collections.js';

export interface AttemptContext extends RunContext {
  /** Fires when the Attempt is cancelled. */
  signal: AbortSignal;
  /** Runs `cleanup` when the Attempt ends, last registered first. */
  defer: (cleanup: () => unknown) => void;
}

/** A tool that the provider runs itself, such as `openai.tools.webSearch()`. */
export interface ProviderTool {
  readonly kind: 'provider-tool';
  readonly name: string;
  readonly id: string;
  readonly args: JsonObject;
}

export interface Toolkit<Tools extends AnyTool = AnyTool> {
  readonly kind: 'toolkit';
  readonly name: string;
  /** Applies to each of its tools. */
  readonly audience?: 'staff';
  /** A function is called in every Attempt that needs the tools. */
  readonly tools: readonly Tools[] | ((ctx: AttemptContext) => readonly Tools[] | Promise<readonly Tools[]>);
}

export type ToolEntry = AnyTool | Toolkit | ProviderTool;

// Cached, as a definition is checked once for each object.
const forStaff = memoized((tool: AnyTool): AnyTool => Object.freeze({ ...tool, audience: 'staff' }));

/** A toolkit's tools, each with the toolkit's audience. */
export function toolsOf<Tools extends AnyTool>({ name, audience }: Toolkit<Tools>, tools: readonly Tools[]) {
  if (audience === undefined) return tools;
  checked(`toolkit "${name}": audience`, Audience, audience);
  return tools.map(forStaff) as Tools[];
}

/** For a built-in tool whose arguments or results repeat what the model knows, such as its notes to itself. */
export const showingContext = <Shown extends AnyTool>(tool: Shown): Shown =>
  Object.freeze({ ...tool, showsContext: true });

/** For a built-in tool whose arguments are text for the caller, which the output guard has yet to read. */
export const writingForCaller = <Writing extends AnyTool>(tool: Writing): Writing =>
  Object.freeze({ ...tool, writesForCaller: true });

/** For a built-in tool that touches nothing but its own Thread's log. A replay runs it, where others get recorded results. */
export const selfContained = <Own extends AnyTool>(tool: Own): Own =>
  Object.freeze({ ...tool, selfContained: true });

export function defineToolkit<Tools extends AnyTool>(options: Omit<Toolkit<Tools>, 'kind'>): Toolkit<Tools>;
/** For a function that returns `[a]` or `[b]`, whose items the first form would infer as `a` alone. */
export function defineToolkit<List extends readonly AnyTool[]>(
  options: Omit<Toolkit, 'kind' | 'tools'> & { tools: (ctx: AttemptContext) => List | Promise<List> },
): Toolkit<List[number]>;
export function defineToolkit(options: Omit<Toolkit, 'kind'>): Toolkit {
  if (typeof options.tools !== 'function' && !Array.isArray(options.tools))
    throw configError(
      `toolkit "${options.name}"`,
      'tools: Expected a list of tools, or a function that gives one',
    );
  return Object.freeze({ ...options, kind: 'toolkit' });
}

/** Offers the model a tool of its provider's own. Its calls are recorded and counted; no handler runs. */
export function providerTool(name: string, tool: object): ProviderTool {
  const { id, args = {} } = tool as { id: string; args?: JsonObject };
  return Object.freeze({ kind: 'provider-tool', name, id, args });
}

/** Makes a batch's calls of these tools run in the order asked, as when a model writes a file and then runs it. */
export const inSequence = (sequence: string, tools: Tool[]): Tool[] =>
  tools.map((tool) => Object.freeze({ ...tool, sequence }));
