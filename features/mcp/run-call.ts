import { z } from 'zod';
import { Suspension } from '../../activities/tools/suspension.js';
import { PerdureError } from '../../shared/errors.js';
import type { JsonObject } from '../../shared/json.js';
import { AdvisedError, PrivateToolError, ToolError, type ToolContext } from '../../shared/tools/tool.js';
import { awaitTask } from './await-task.js';
import { askConsent, askInput, InputRequests, progressOf, suspend } from './call-progress.js';
import { callResult } from './call-result.js';
import { CallTry } from './call-try.js';
import { citingFor } from './citable.js';
import { McpFailure, reachedNoHandler } from './failure.js';
import type { ToolIdentity } from './list-tools.js';
import type { Settings } from './options.js';
import type { RemoteServer } from './remote-server.js';

const ADVICE =
  'If the server marks the tools that change nothing, give its toolkit `trustHints: true`. If its errors mean ' +
  "that nothing happened, give it `onError: 'report'`. The model then reads the error, and nobody is asked.";

export const executionOf = ({ trustHints }: Settings, { hinted }: ToolIdentity) =>
  trustHints ? hinted : 'ordinary';

/** A ToolError is definite. Any other error is tried again where that is safe, and else is an Unknown Outcome. */
function handlerError(error: unknown, settings: Settings, listed: ToolIdentity): unknown {
  if (error instanceof PerdureError) return new ToolError(`The call was not sent: ${error.message}`);
  if (!(error instanceof McpFailure)) return error;
  const { fate, message, detail } = error;
  const server = settings.name;
  const execution = executionOf(settings, listed);
  if (fate === 'reported') {
    const hidesNothing =
      execution === 'readonly' || settings.onError === 'report' || reachedNoHandler(detail, listed.name);
    // The text may be whatever a handler threw, so it may tell of the server's insides.
    return hidesNothing ? new PrivateToolError(detail) : new AdvisedError(detail, ADVICE);
  }
  // For an unsent call the detail holds the program's own output, which is for operators.
  if (fate === 'unsent' && execution === 'ordinary')
    return new ToolError(`The call was not sent to the MCP server "${server}": ${message}`);
  const said = detail && fate !== 'unsent' ? `. ${detail}` : '';
  if (fate === 'refused')
    return new PrivateToolError(`The MCP server "${server}" refused the call: ${message}${said}`);
  return new Error(`The MCP server "${server}" gave no result: ${message}${said}`);
}

export const noConsent = (server: string) =>
  `The user has not connected their account to "${server}". Do not ask again unless they want to`;

const InputRequired = z.object({
  resultType: z.literal('input_required'),
  inputRequests: InputRequests.default({}),
  requestState: z.string().optional(),
});

const TaskId = z.object({ taskId: z.string() });
const TaskStarted = z.union([TaskId.extend({ resultType: z.literal('task') }), z.object({ task: TaskId })]);

/** Sends the call, with any answers that its server has asked for. */
async function send(trying: CallTry, tool: ToolIdentity, input: JsonObject) {
  const { server, progress } = trying;
  const { requestState, responses } = progress;
  const inputResponses = Object.keys(responses).length > 0 ? responses : undefined;
  const params = { arguments: input, requestState, inputResponses };
  const answer = await trying.request((link, options) => link.call(tool, params, options));
  progress.responses = {};
  const asking = InputRequired.safeParse(answer).data;
  progress.requestState = asking?.requestState;
  if (asking) return askInput(server, progress, asking.inputRequests);
  const started = TaskStarted.safeParse(answer).data;
  if (!started) return { answer };
  const isLegacy = 'task' in started;
  const id = isLegacy ? started.task.taskId : started.taskId;
  progress.task = { id, since: Date.now(), isLegacy, answered: [] };
  // The task's id is recorded at once, unless only this worker's connection may know it.
  return server.link?.holdsState
    ? awaitTask(trying, progress.task)
    : suspend(server, progress, { afterMs: 0 });
}

function sendOrAskConsent(trying: CallTry, tool: ToolIdentity, input: JsonObject) {
  return send(trying, tool, input).catch((error: unknown) => {
    if (!(error instanceof McpFailure && error.challenge)) throw error;
    return askConsent(trying, error.challenge);
  });
}

/** One try of an MCP call. It is suspended while the server waits for a person, or works on a task. */
export async function runCall(server: RemoteServer, tool: ToolIdentity, input: JsonObject, ctx: ToolContext) {
  const { settings } = server;
  const { progress, lacksConsent } = progressOf(ctx, tool);
  if (lacksConsent && progress.task) throw new Error('Its task cannot be followed without a new consent');
  if (lacksConsent) throw new ToolError(`The call was not sent. ${noConsent(settings.name)}`);
  const trying = new CallTry(server, ctx, progress);
  try {
    const ended = await (progress.task
      ? awaitTask(trying, progress.task)
      : sendOrAskConsent(trying, tool, input));
    if (ended instanceof Suspension) return ended;
    return callResult(ended.answer, server.redact, citingFor(ctx, settings.name, server.redact(tool.name)));
  } catch (error) {
    throw handlerError(error, settings, tool);
  } finally {
    await trying.end();
  }
}
