import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ROUTES } from '../support/routes.js';
import { startStack } from '../support/stack.js';
import { config, send } from './support.js';

let stack, submissionId;
beforeAll(async () => {
  stack = await startStack(config, { runtime: 'ephemeral' });
  ({ submissionId } = await stack.client.run('text', 'Hi', { threadId: 'open' }));
});
afterAll(() => stack.stop());

test('an unknown query parameter is refused, with its name and the known ones', async () => {
  expect((await send(`${stack.url}/v1/threads?agent=text&outcome=failed`)).body).toMatchObject({
    status: 400,
    detail:
      'outcome: There is no such query parameter. This route takes "q", "agent", "owner", "roots", "order", "after", "limit"',
    errors: [{ field: 'outcome' }],
  });
  expect((await send(`${stack.url}/v1/agents?limit=`)).body.detail).toMatch(/^limit: .* takes none$/);
});

test("every route refuses one before it acts, but an event source's webhook, whose query is the sender's", async () => {
  const lenient: string[] = [];
  for (const { method, path } of ROUTES) {
    const filled = path
      .replace('submissions/{id}', `submissions/${submissionId}`)
      .replace('{offset}', '1')
      .replace(/\{\w+\}/g, 'open');
    const response = await fetch(`${stack.url}${filled}?dryRun=true`, { method: method.toUpperCase() });
    if (!(await response.text()).includes('dryRun: There is no such query parameter')) lenient.push(path);
  }
  expect(lenient).toEqual(['/v1/event-sources/{source}/webhook']);
  expect((await stack.client.thread('open')).submissions).toBe(1);
});

test("`access_token` is known only where the host's own authenticator can read it", async () => {
  const authenticate = ({ query }) =>
    query.access_token === 'ann' && { tenant: 'a', principal: { id: 'ann' } };
  const guarded = await startStack({ ...config, auth: { authenticate } }, { runtime: 'ephemeral' });
  const replies = await Promise.all([guarded, stack].map(({ url }) => send(`${url}/v1/me?access_token=ann`)));
  await guarded.stop();
  expect(replies.map(({ status }) => status)).toEqual([200, 400]);
});
