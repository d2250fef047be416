import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Validator } from '@seriousme/openapi-schema-validator';
import { z } from 'zod';
import { describeApi } from '../../../api/openapi/document.js';
import { referencePage } from '../../../api/openapi/page.js';
import { ROUTES } from '../../support/routes.js';
import { startStack } from '../../support/stack.js';
import { apiKeys, bearer, clientsOf, desk, firstRequest, keyOf, model } from '../auth/support.js';

let stack, document;
beforeAll(async () => {
  stack = await startStack({ model, agents: [desk], auth: { apiKeys } }, { runtime: 'ephemeral' });
  document = await (await fetch(`${stack.url}/openapi.json`)).json();
});
afterAll(() => stack.stop());

async function expectValid(described) {
  const validator = new Validator();
  expect(await validator.validate(JSON.parse(JSON.stringify(described)))).toEqual({ valid: true });
  expect(validator.version).toBe('3.1');
  return validator.resolveRefs() as any;
}

test('the document is valid OpenAPI 3.1, with every route under an id of its own', async () => {
  await expectValid(document);
  const ids = ROUTES.map(({ path, method }) => document.paths[path][method].operationId);
  expect(new Set(ids).size).toBe(ROUTES.length);
});

test('parameters, bodies and roles come from the routes', () => {
  expect(document.paths['/v1/threads/{threadId}/submissions'].post).toMatchObject({
    'x-role': 'submitter',
    parameters: [
      { in: 'path', name: 'threadId', required: true, schema: { maxLength: 200 } },
      { in: 'query', name: 'expect', required: false },
      { in: 'header', name: 'Idempotency-Key', required: false },
    ],
    responses: {
      202: { content: { 'application/json': { schema: { $ref: '#/components/schemas/Receipt' } } } },
    },
  });
  expect(document.paths['/v1/threads/{threadId}/live'].get.responses[200].content).toEqual({
    'text/event-stream': { schema: { $ref: '#/components/schemas/LivePart' } },
  });
  expect(document.components.schemas.SubmissionBody.required).toEqual(['agent', 'input']);
  const limit = document.paths['/v1/threads'].get.parameters.find(({ name }) => name === 'limit');
  expect(limit).toMatchObject({ required: false, schema: { type: 'integer' } });
});

test('real replies fit what the document says of them', async () => {
  const { paths } = await expectValid(document);
  const { owner } = clientsOf(stack.url);
  const { threadId, submissionId } = await owner.run('desk', 'delegate whoami');
  await firstRequest(owner, await owner.submit('desk', 'refund', { threadId }));
  const ofThread = ['', '/submissions', '/events', '/transcript', '/trace', '/children'].map(
    (rest) => `/threads/{threadId}${rest}`,
  );
  for (const path of ['/me', '/agents', '/threads', '/requests', '/submissions/{id}', ...ofThread]) {
    const url = `${stack.url}/v1${path.replace('{threadId}', threadId).replace('{id}', submissionId)}`;
    const reply = await (await fetch(url, { headers: bearer(keyOf('owner')) })).json();
    const { schema } = paths[`/v1${path}`].get.responses[200].content['application/json'];
    expect([path, z.fromJSONSchema(schema).safeParse(reply).error]).toEqual([path, undefined]);
  }
});

test('the page shows every route, links only to what it has, and loads nothing', async () => {
  const page = await (await fetch(`${stack.url}/docs`)).text();
  for (const { path, method } of ROUTES)
    expect(page).toContain(`<b>${method.toUpperCase()}</b><code>${path}</code>`);
  for (const [, target] of page.matchAll(/href="#([^"]*)"/g)) expect(page).toContain(`id="${target}"`);
  expect(page).not.toMatch(/<script|<link|src=|href="(https?:)?\/\//);
});

test("the page's example works as it is written", async () => {
  const page = await (await fetch(`${stack.url}/docs`)).text();
  const example = /id="example">.*?<pre>(.*?)<\/pre>/s
    .exec(page)![1]
    .replace(/&#(\d+);/g, (_entity, code) => String.fromCharCode(code))
    .replaceAll('\\\n', '')
    .replaceAll('$API', stack.url)
    .replaceAll('$KEY', keyOf('owner'));
  const [list, submit, wait] = example.match(/^curl .*/gm)!;
  async function curl(command): Promise<any> {
    const headers = [...command.matchAll(/-H ["'](.*?): (.*?)["']/g)].map((match) => match.slice(1));
    const body = /-d '(.*)'/.exec(command)?.[1];
    return (await fetch(command.split('"')[1], { method: body ? 'POST' : 'GET', headers, body })).json();
  }
  const { agents } = await curl(list);
  const { submissionId } = await curl(submit.replace('AGENT_ID', agents[0].id));
  expect((await curl(wait.replace('SUBMISSION_ID', submissionId))).settlement.outcome).toBe('completed');
});

test('a recursive schema is described, and markup in a description stays text', async () => {
  const Node = z.object({
    name: z.string().describe('<script>'),
    get children() {
      return z.array(Node);
    },
  });
  const route = { method: 'get', path: '/v1/tree', summary: '<script>', reply: z.object({ root: Node }) };
  const described = describeApi([route as any]);
  await expectValid(described);
  expect(referencePage(described)).not.toContain('<script');
});
