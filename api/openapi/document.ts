import { PartData } from '../../shared/live/live-part.js';
import { RequestView } from '../../shared/requests/request.js';
import { MessageView, WorkerView } from '../../shared/subagents/views.js';
import { RunUsage, Settlement } from '../../shared/trace/settlement.js';
import { Receipt, SubmissionBody, SubmissionView } from '../../shared/submissions/submission.js';
import { AnyEvent } from '../../shared/trace/events.js';
import { ThreadView } from '../../store/access/thread-access.js';
import { Problem } from '../http/problems.js';
import type { Route, FeatureApi } from '../http/route.js';
import { Components, fieldsOf, type JsonSchema } from './components.js';

const NAMED = {
  Problem,
  Receipt,
  SubmissionBody,
  Settlement,
  RunUsage,
  Submission: SubmissionView,
  Request: RequestView,
  Thread: ThreadView,
  Event: AnyEvent,
  Worker: WorkerView,
  Message: MessageView,
  LivePart: PartData,
};

const capitalized = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

/** `GET /v1/threads/{threadId}/events` is `getThreadsByThreadIdEvents`. */
const operationIdOf = ({ method, path }: Route) =>
  method + path.replace('/v1', '').replaceAll('{', 'by/').split(/\W+/).map(capitalized).join('');

const json = (schema: JsonSchema, type = 'application/json') => ({ [type]: { schema } });

const parametersOf = ({ params, query, headers }: Route) =>
  Object.entries({ path: params, query, header: headers }).flatMap(([place, schema]) =>
    fieldsOf(schema).map((field) => ({ in: place, ...field })),
  );

function requestBodyOf(route: Route, components: Components) {
  const { body, consumes } = route;
  if (consumes) return { required: true, content: json({ type: 'string' }, consumes) };
  const name = `${capitalized(operationIdOf(route))}Body`;
  return body && { required: !body.safeParse({}).success, content: json(components.add(name, body)) };
}

function operationOf(route: Route, components: Components) {
  const { summary, role, status = 200, reply, produces = ['application/json'] } = route;
  const operationId = operationIdOf(route);
  const schema = components.add(`${capitalized(operationId)}Reply`, reply);
  return {
    operationId,
    summary,
    tags: [route.path.replace('/v1', '').split('/')[1] ?? ''],
    ...(role === 'anyone'
      ? { security: [] }
      : role && { description: `Needs the role ${role}.`, 'x-role': role }),
    parameters: parametersOf(route),
    requestBody: requestBodyOf(route, components),
    responses: {
      [status]: {
        description: 'Success',
        content: Object.fromEntries(
          produces.map((type, index) => [type, { schema: index === 0 ? schema : { type: 'string' } }]),
        ) as Record<string, { schema: JsonSchema }>,
      },
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}
export type Operation = ReturnType<typeof operationOf>;

/** The OpenAPI 3.1 description of these routes, from the same schemas that validate their requests. */
export function describeApi(routes: Route[], sent: FeatureApi['webhooks'] = {}) {
  const components = new Components(NAMED);
  const paths: Record<string, Record<string, Operation>> = {};
  for (const route of routes)
    paths[route.path] = { ...paths[route.path], [route.method]: operationOf(route, components) };
  const webhooks = Object.entries(sent).map(([type, event]) => {
    const name = `${type.split('.').map(capitalized).join('')}Webhook`;
    const requestBody = { required: true, content: json(components.add(name, event)) };
    return [type, { post: { requestBody, responses: { '2XX': { description: 'Delivered' } } } }] as const;
  });
  return {
    openapi: '3.1.0',
    info: { title: 'Perdure', version: 'v1', description: 'Durable LLM agents on Temporal.' },
    security: [{ bearer: [] }, { apiKey: [] }],
    paths,
    webhooks: Object.fromEntries(webhooks),
    components: {
      responses: {
        Problem: {
          description: 'A refusal, as an RFC 9457 problem document. A 429 has a Retry-After header.',
          content: json(components.add('Problem', Problem), 'application/problem+json'),
        },
      },
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer', description: 'An API key or a JWT.' },
        apiKey: { type: 'apiKey', in: 'header', name: 'X-API-Key' },
      },
      schemas: components.schemas(),
    },
  };
}
export type ApiDocument = ReturnType<typeof describeApi>;
