// The Requests that a Submission waits for, as elicitations. Each is keyed by its Request's id.
import type { InputRequests } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { sightOf } from '../../../shared/access/sight.js';
import { invalidField, PerdureError } from '../../../shared/errors.js';
import { isJsonObject, JsonRecord, partOf, type Json, type JsonObject } from '../../../shared/json.js';
import type { RequestView } from '../../../shared/requests/request.js';
import {
  refuseRequester,
  requireAnswerer,
  respondAs,
  visibleRequest,
} from '../../../store/access/request-access.js';
import { checkSubmissionAccess } from '../../../store/access/thread-access.js';
import { awaitedRequests } from '../../../store/live/follow-submission.js';
import { abort } from '../../../store/settlement/settle.js';
import { getSubmission } from '../../../store/submissions/ledger.js';
import type { McpCall } from './call.js';

async function mayAnswer({ store, registry, caller }: McpCall, request: RequestView): Promise<boolean> {
  if (request.kind === 'consent') return request.for === caller.principal.id;
  if (request.kind !== 'approval' && request.kind !== 'clarification') return false;
  try {
    const row = await visibleRequest(store.db, caller, request.id);
    requireAnswerer(registry, caller, row);
    refuseRequester(row, caller.principal.id);
    return true;
  } catch (error) {
    if (error instanceof PerdureError) return false;
    throw error;
  }
}

/** The open Requests of a Submission that the caller could also answer through the HTTP API. */
export async function answerable(call: McpCall, runId: string): Promise<RequestView[]> {
  const { db } = call.store;
  const { tenant } = call.caller;
  const sight = sightOf(call);
  const own = await getSubmission(db, { tenant, runId });
  const run = own.hostId === null ? own : await getSubmission(db, { tenant, runId: own.hostId });
  const requests = [];
  for (const request of await awaitedRequests(db, run, sight))
    if (await mayAnswer(call, request)) requests.push(sight.request(request));
  return requests;
}

function isField(schema: Json): boolean {
  const type = partOf(schema, 'type');
  if (type === 'array') return Array.isArray(partOf(partOf(schema, 'items'), 'enum'));
  return ['string', 'number', 'integer', 'boolean'].includes(type as string);
}

const FORMATS = ['email', 'uri', 'date', 'date-time'];

/** Clients refuse a whole form for one format that they do not know. */
function asField(schema: Json): JsonObject {
  const { format, ...field } = schema as JsonObject;
  delete field.$schema;
  return FORMATS.includes(format as string) ? { ...field, format: format! } : field;
}

interface Form {
  schema: JsonObject;
  payloadOf: (content: JsonObject) => Json;
}

const formWith = (properties: JsonObject, required: Json = []) => ({ type: 'object', properties, required });

function parsedAnswer({ answer }: JsonObject): Json {
  try {
    return JSON.parse(answer as string) as Json;
  } catch {
    throw invalidField('answer', 'Must be JSON');
  }
}

/** A form has only flat fields, so an answer of any other shape is typed as JSON. */
function formFor(expects: JsonObject): Form {
  const { properties, required } = expects;
  const inner = partOf(properties, 'content');
  // Another MCP server's elicitation is passed on as it came.
  if (partOf(properties, 'action') && isJsonObject(inner) && isJsonObject(inner.properties)) {
    const { schema, payloadOf } = formFor(inner);
    return { schema, payloadOf: (content) => ({ action: 'accept', content: payloadOf(content) }) };
  }
  if (isJsonObject(properties) && Object.values(properties).every(isField)) {
    const fields = Object.entries(properties).map(([name, field]) => [name, asField(field)] as const);
    return { schema: formWith(Object.fromEntries(fields), required), payloadOf: (content) => content };
  }
  if (isField(expects))
    return {
      schema: formWith({ answer: asField(expects) }, ['answer']),
      payloadOf: ({ answer = null }) => answer,
    };
  const answer = { type: 'string', description: `JSON that fits ${JSON.stringify(expects)}` };
  return { schema: formWith({ answer }, ['answer']), payloadOf: parsedAnswer };
}

/** An approval has a field to fill in, as some clients accept an empty form without asking. */
const APPROVAL: Form = {
  schema: formWith({ approved: { type: 'boolean', title: 'Approve' }, reason: { type: 'string' } }, [
    'approved',
  ]),
  payloadOf: (content) => content,
};

const formOf = ({ kind, expects }: RequestView) => (kind === 'approval' ? APPROVAL : formFor(expects));

function elicitationOf(request: RequestView) {
  const { kind, about, url, tool } = request;
  if (kind === 'consent') return { mode: 'url', message: about, url };
  // The arguments are shown whole: they are what is approved.
  const message = kind === 'approval' ? `${about}\n\n${tool} ${JSON.stringify(request.arguments)}` : about;
  return { mode: 'form', message, requestedSchema: formOf(request).schema };
}

/** Only those that a client with these `capabilities` can show. */
export function inputRequestsOf(requests: RequestView[], capabilities: Json | undefined): InputRequests {
  const modes = partOf(capabilities, 'elicitation');
  if (!isJsonObject(modes)) return {};
  const shows = ({ kind }: RequestView) =>
    kind === 'consent' ? 'url' in modes : 'form' in modes || !('url' in modes);
  const entries = requests
    .filter(shows)
    .map((each) => [each.id, { method: 'elicitation/create', params: elicitationOf(each) }]);
  return Object.fromEntries(entries) as InputRequests;
}

const Response = z.object({
  action: z.enum(['accept', 'decline', 'cancel']),
  content: JsonRecord.default({}),
});

export async function abortAs({ store, caller }: McpCall, runId: string): Promise<void> {
  await checkSubmissionAccess(store.db, caller, runId, 'submit');
  await abort(store, { tenant: caller.tenant, runId }, caller.principal.id);
}

async function applyResponse(
  call: McpCall,
  runId: string,
  request: RequestView,
  response: z.infer<typeof Response>,
) {
  const { store, registry, caller } = call;
  const respond = (payload: Json) =>
    respondAs(store, registry, { ...caller, requestId: request.id, payload });
  // Accepting a link only says that it was opened.
  if (response.action === 'accept' && request.kind !== 'consent')
    await respond(formOf(request).payloadOf(response.content));
  if (response.action !== 'decline') return;
  if (request.kind === 'approval') await respond({ approved: false });
  else if (request.kind === 'consent') await respond({ granted: false });
  // A Run cannot go on without the answer to its question.
  else await abortAs(call, runId);
}

/** Answers Requests with a client's responses. One that is not open any more is passed over. */
export async function applyResponses(call: McpCall, runId: string, responses: Record<string, unknown>) {
  for (const request of await answerable(call, runId)) {
    const response = Response.safeParse(responses[request.id]).data;
    if (response) await applyResponse(call, runId, request, response);
  }
}
