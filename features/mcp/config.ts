import { z } from 'zod';
import type { Registry } from '../../shared/config/registry.js';
import { millisecondsUpTo, type Duration } from '../../shared/duration.js';
import { configError } from '../../shared/schemas/checks.js';
import { quoted } from '../../shared/text.js';

export interface McpOptions {
  /** Serves agents as MCP tools at `POST /mcp`. It needs `@modelcontextprotocol/server`. Default `false`. */
  mcp?:
    | boolean
    | {
        /** The ids of the agents to serve. Default: all that the config lists. */
        agents?: readonly string[];
        /** How long a call waits for its Settlement before it gives the Submission as it stands. Default 25 s. */
        wait?: Duration;
      };
}

const Serving = z.strictObject({
  agents: z.array(z.string()).optional(),
  wait: millisecondsUpTo('5 minutes').default(25_000),
});
export type Serving = z.output<typeof Serving>;

export const MCP_SHAPE = {
  mcp: z.preprocess((given) => (given === true ? {} : given || undefined), Serving.optional()).optional(),
};

declare module '../../shared/config/registry.js' {
  interface Registry {
    mcp?: Serving;
  }
}

/** The one served tool that is not an agent. */
export const WAIT_TOOL = 'wait_for_submission';

export const servedIds = ({ agents }: Serving, listed: ReadonlySet<string>): string[] => [
  ...new Set(agents ?? listed),
];

export function checkServing({ mcp: serving, listed }: Registry): void {
  for (const id of serving ? servedIds(serving, listed) : []) {
    if (!listed.has(id))
      throw configError('config', `mcp.agents: There is no agent "${id}". The agents are ${quoted(listed)}`);
    if (id === WAIT_TOOL) throw configError(`agent "${id}"`, 'MCP serves a tool of its own under this name');
  }
}
