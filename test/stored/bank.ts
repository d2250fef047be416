// An MCP server with OAuth. Stored grants and tasks hold its address, so it has one that never changes, and no port.
// It keeps nothing, so it honours the tokens and tasks of every stored database.
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { outside } from '../support/outside.js';

export const BANK = 'https://bank.invalid';

const TOKENS = { access_token: 'made-up', refresh_token: 'made-up too', token_type: 'Bearer' };
const DOCUMENTS = {
  '/.well-known/oauth-protected-resource/private': {
    resource: `${BANK}/private`,
    authorization_servers: [BANK],
  },
  '/.well-known/oauth-authorization-server': {
    issuer: BANK,
    authorization_endpoint: `${BANK}/authorize`,
    token_endpoint: `${BANK}/token`,
    response_types_supported: ['code'],
    code_challenge_methods_supported: ['S256'],
  },
  '/token': TOKENS,
};
const CHALLENGE = `Bearer resource_metadata="${BANK}/.well-known/oauth-protected-resource/private"`;
const QUESTION = {
  method: 'elicitation/create',
  params: {
    message: 'Which branch?',
    requestedSchema: { type: 'object', properties: { branch: { type: 'string' } } },
  },
};

const text = (text) => ({ content: [{ type: 'text' as const, text }] });

function serverWith(store) {
  const tasks = new TasksExtension(store);
  const server = new McpServer({ name: 'bank', version: '1' }, { extensions: [tasks] });
  const tools = {
    balance: () => text('12 euros'),
    visit: ({ mcpReq }) =>
      mcpReq.requestState() === 'held'
        ? text(`Expected in ${mcpReq.inputResponses.where.content.branch}`)
        : { resultType: 'input_required', inputRequests: { where: QUESTION }, requestState: 'held' },
    audit(ctx) {
      outside.effect('audit mcp-task');
      return tasks.create(ctx);
    },
  };
  for (const [name, run] of Object.entries<any>(tools)) server.registerTool(name, { description: name }, run);
  return server;
}

/** A task that an earlier process started has ended by now. */
function taskState(taskId) {
  const isWorking = outside.count('audit mcp-task') > 0 && !outside.isReleased('mcp-task');
  const state = isWorking
    ? { status: 'working', pollIntervalMs: 3000 }
    : { status: 'completed', result: text('Audited') };
  return { resultType: 'complete', taskId, ...state };
}

/** Answers this process's `fetch` for the bank's address. Returns what puts `fetch` back. */
export function openBank() {
  const store = new InMemoryTaskStore();
  const handler = createMcpHandler(() => serverWith(store), { legacy: 'reject' });

  async function answer(request: Request) {
    const { pathname } = new URL(request.url);
    if (pathname in DOCUMENTS) return Response.json(DOCUMENTS[pathname]);
    if (pathname === '/private' && request.headers.get('authorization') !== `Bearer ${TOKENS.access_token}`)
      return new Response(null, { status: 401, headers: { 'www-authenticate': CHALLENGE } });
    const { id, method, params }: any = request.body ? await request.clone().json() : {};
    if (method === 'tasks/get')
      return Response.json({ jsonrpc: '2.0', id, result: taskState(params.taskId) });
    return handler.fetch(request);
  }

  const { fetch } = globalThis;
  globalThis.fetch = (url, init) =>
    String(url).startsWith(`${BANK}/`) ? answer(new Request(url, init)) : fetch(url, init);
  return () => {
    globalThis.fetch = fetch;
    store.close();
  };
}

/** Where a browser comes back to, once its user has followed a consent's link and agreed. */
export function afterConsent({ url }) {
  const asked = new URL(url).searchParams;
  return `${asked.get('redirect_uri')}?code=made-up&state=${asked.get('state')}`;
}
