import { z } from 'zod';
import { PerdureError } from '../../shared/errors.js';
import { defineTool, ToolError, type Tool, type ToolContext } from '../../shared/tools/tool.js';
import { askConsent, progressOf } from './call-progress.js';
import { McpFailure } from './failure.js';
import type { Settings } from './options.js';
import type { RemoteServer } from './remote-server.js';
import { noConsent } from './run-call.js';

export const connectToolName = ({ name }: Settings) => `connect_${name}`;

async function connect(server: RemoteServer, ctx: ToolContext) {
  const { name } = server.settings;
  const { progress, lacksConsent } = progressOf(ctx);
  if (lacksConsent) throw new ToolError(noConsent(name));
  try {
    await server.use(ctx.signal, (link) => link.tools(ctx.signal));
    return `"${name}" is connected. Its tools start with "${name}_".`;
  } catch (error) {
    if (!(error instanceof McpFailure && error.challenge)) throw error;
    return askConsent({ server, ctx, progress }, error.challenge);
  }
}

/** Stands in for a server that lists nothing without a token, so a person is asked only once the model needs it. */
export function connectTool(settings: Settings, serverFor: (ctx: ToolContext) => RemoteServer): Tool {
  const { name } = settings;
  const purpose = 'oauth' in settings ? (settings.oauth?.description ?? '') : '';
  return defineTool({
    name: connectToolName(settings),
    description:
      `Asks the user to connect their "${name}" account, and waits. Call it when you need "${name}": its tools are offered afterwards. ${purpose}`.trim(),
    input: z.object({}),
    execution: 'readonly',
    timeout: '2m',
    run: (_input, ctx) =>
      connect(serverFor(ctx), ctx).catch((error: unknown) => {
        if (!(error instanceof McpFailure || error instanceof PerdureError)) throw error;
        throw new ToolError(`The MCP server "${name}" cannot be connected: ${error.message}`);
      }),
  });
}
