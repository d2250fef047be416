import type { Tool } from '@modelcontextprotocol/server';
import { parseInput, PerdureError } from '../../../shared/errors.js';
import { Key } from '../../../shared/identity.js';
import { partOf, type Json } from '../../../shared/json.js';
import { optionalPeer } from '../../../shared/optional-peer.js';
import { clip, quoted } from '../../../shared/text.js';
import { checkSubmissionAccess } from '../../../store/access/thread-access.js';
import { getSubmission } from '../../../store/submissions/ledger.js';
import { answerCall } from './answer-call.js';
import { safeMessage, type McpCall } from './call.js';
import { servedTools } from './served-tools.js';
import { taskStore } from './tasks.js';

const loadSdk = () =>
  optionalPeer('@modelcontextprotocol/server', "The config's `mcp`", async () => ({
    ...(await import('@modelcontextprotocol/server')),
    ...(await import('@modelcontextprotocol/server/ext/tasks')),
  }));
type Sdk = Awaited<ReturnType<typeof loadSdk>>;

/** A `requestState` is a Submission's id. It needs no signature, as it opens nothing that the caller could not read. */
async function resumedRun({ store, caller }: McpCall, requestState: unknown): Promise<string> {
  const runId = parseInput(Key, requestState, 'requestState');
  await checkSubmissionAccess(store.db, caller, runId, 'read');
  return (await getSubmission(store.db, { tenant: caller.tenant, runId })).id;
}

function serverFor(sdk: Sdk, call: McpCall, modern?: { capabilities: Json | undefined }) {
  const { ProtocolError, INVALID_PARAMS, INTERNAL_ERROR } = sdk;
  const capabilities = modern?.capabilities;
  function refuse(error: unknown): never {
    throw new ProtocolError(
      error instanceof PerdureError ? INVALID_PARAMS : INTERNAL_ERROR,
      safeMessage(call, error),
    );
  }
  const tools = servedTools(call);
  const extensions = modern ? [new sdk.TasksExtension(taskStore(call, capabilities, refuse))] : [];
  const { server } = new sdk.McpServer({ name: 'perdure', version: '1' }, { extensions });
  server.registerCapabilities({ tools: {} });
  server.setRequestHandler('tools/list', () => ({
    tools: [...tools].map(([name, tool]) => ({ name, ...tool.describe() }) as Tool),
  }));
  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
    const tool = tools.get(params.name);
    if (!tool) {
      const why = `There is no tool ${JSON.stringify(clip(params.name, 80))}. The tools are ${quoted(tools.keys())}`;
      throw new ProtocolError(INVALID_PARAMS, why);
    }
    const state: unknown = modern && mcpReq.requestState();
    const runId = state === undefined ? undefined : await resumedRun(call, state).catch(refuse);
    const resumes = runId === undefined ? undefined : { runId, responses: mcpReq.inputResponses ?? {} };
    return answerCall(call, { tool, input: params.arguments ?? {}, capabilities, resumes });
  });
  return server;
}

/** Answers one JSON-RPC message of either revision. No session is kept, so any API process can answer the next. */
export async function answerMessage(
  call: McpCall,
  message: Json,
  mcpHeaders: [string, string][],
): Promise<Response> {
  const sdk = await loadSdk();
  // The API has read the body as JSON, whatever its headers said.
  const headers = new Headers(mcpHeaders);
  headers.set('accept', 'application/json, text/event-stream');
  headers.set('content-type', 'application/json');
  const request = new Request('http://localhost/mcp', { method: 'POST', headers });
  const given = { parsedBody: message };
  if (!(await sdk.isLegacyRequest(request, message))) {
    const capabilities = partOf(partOf(partOf(message, 'params'), '_meta'), sdk.CLIENT_CAPABILITIES_META_KEY);
    const handler = sdk.createMcpHandler(() => serverFor(sdk, call, { capabilities }), { legacy: 'reject' });
    // Only a subscription is a stream. Any other request still gets its answer as the API stops.
    if (partOf(message, 'method') === 'subscriptions/listen')
      call.signal.addEventListener('abort', () => void handler.close());
    return handler.fetch(request, given);
  }
  const server = serverFor(sdk, call);
  const transport = new sdk.WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  return transport.handleRequest(request, given).finally(() => server.close());
}
