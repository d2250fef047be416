// What the walk sends to each route. A route that needs more than is here fails it.

/** A value for each path parameter, by the segment before it. */
export const parameters = ({ ids, offset }) => ({
  'threads/{threadId}': ids.threadId,
  'submissions/{id}': ids.submissionId,
  'requests/{id}': ids.request,
  'prompts/{offset}': offset,
  'files/{fileId}': ids.file,
  'workers/{workerId}': ids.worker,
  'messages/{messageId}': ids.message,
  'webhook-deliveries/{id}': ids.webhook,
  'grants/{id}': 'grant_none',
  'memories/{name}': 'notes',
  'documents/{id}': ids.document,
  'intents/{id}': ids.intent,
  'processors/{name}': 'digest',
  'schedules/{id}': ids.schedule,
  'firings/{deliveryId}': ids.firing,
  'subscriptions/{id}': ids.subscription,
  'deliveries/{deliveryId}': ids.delivery,
  'event-sources/{source}': 'news',
  'agents/{agentId}': 'keeper',
  'chat/{threadId}': ids.threadId,
});

/** A valid body for each route that takes one. Where it can name something of the owner's, it does. */
export const bodies = ({ ids: { threadId } }) => ({
  'POST /v1/files': 'hello',
  'POST /v1/submissions': { agent: 'keeper', input: 'hello' },
  'POST /v1/threads/{threadId}/submissions': { agent: 'keeper', input: 'hello' },
  'POST /v1/threads/{threadId}/forks': {},
  'POST /v1/threads/{threadId}/import': { agent: 'keeper', messages: [{ role: 'user', content: 'hello' }] },
  'POST /v1/threads/{threadId}/takeover': {},
  'POST /v1/threads/{threadId}/takeover/messages': { text: 'hello' },
  'POST /v1/threads/{threadId}/takeover/end': {},
  'POST /v1/threads/{threadId}/workers': { name: 'dig', input: 'hello' },
  'POST /v1/threads/{threadId}/workers/{workerId}/messages': { input: 'hello' },
  'POST /v1/requests/{id}/response': { payload: { approved: true } },
  'POST /v1/requests/{id}/links': {},
  'POST /v1/request-link/response': { payload: { approved: true } },
  'POST /v1/agents/{agentId}/chat': {
    id: threadId,
    messages: [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'hello' }] }],
  },
  'POST /v1/agents/{agentId}/ag-ui': {
    threadId,
    runId: 'r1',
    messages: [{ id: 'm2', role: 'user', content: 'hello' }],
  },
  'POST /v1/memories/{name}/documents': { text: 'hello' },
  'POST /v1/memories/{name}/documents/{id}/withdraw': {},
  'POST /v1/memories/{name}/recall': { query: 'nightshade' },
  'POST /v1/memories/{name}/intents': { source: { threadId }, target: 'taken' },
  'POST /v1/memories/{name}/suppress': { source: { id: 'unrelated' } },
  'POST /v1/processors/{name}/run': { threadId },
  'POST /v1/usage/anonymize': { principal: 'nobody' },
  'POST /v1/schedules': { agent: 'keeper', threadId, input: 'hello', every: '1d' },
  'PATCH /v1/schedules/{id}': { name: 'renamed' },
  'POST /v1/subscriptions': { agent: 'keeper', threadId, source: 'news' },
  'PATCH /v1/subscriptions/{id}': { name: 'renamed' },
  'POST /v1/event-sources/{source}/events': { id: 'second', event: 'hello' },
  // test/features/mcp/oauth.test.ts tries the owner's consents and grants.
  'POST /v1/oauth/callback': { url: 'http://localhost/?state=none&code=none' },
  // A tool's refusal comes with status 200, so test/features/mcp/serving.test.ts tries the owner's ids.
  'POST /mcp': { jsonrpc: '2.0', id: 1, method: 'tools/list' },
});

/** Tried on each route that has a query parameter of this name. */
export const queries = ({ ids: { threadId } }) => ({ threadId, owner: 'owner', q: 'nightshade' });

/** In another tenant, the owner's Thread id is free: these may succeed there, on a Thread of that tenant's own. */
export const ON_ANY_THREAD_ID = [
  'GET /v1/threads/{threadId}/events',
  'GET /v1/threads/{threadId}/live',
  'GET /v1/agents/{agentId}/chat/{threadId}',
  'GET /v1/agents/{agentId}/chat/{threadId}/stream',
  'GET /v1/agents/{agentId}/chat/{threadId}/staff',
  'POST /v1/agents/{agentId}/chat/{threadId}/stop',
  'POST /v1/agents/{agentId}/chat',
  'POST /v1/agents/{agentId}/ag-ui',
  'POST /v1/threads/{threadId}/submissions',
  'POST /v1/threads/{threadId}/import',
  'POST /v1/schedules',
  'POST /v1/subscriptions',
];

/** These take no credentials, and check something else, such as a signature. The walk sends none. */
export const OPEN_TO_ANYONE = [
  'GET /v1/request-link',
  'POST /v1/request-link/response',
  'POST /v1/event-sources/{source}/webhook',
];
