import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { around, startCluster } from '../support/crash.js';
import { eventually } from '../support/stack.js';
import { everythingIn } from './support.js';

let cluster;
beforeAll(async () => (cluster = await startCluster('test/retention/crash.config.ts')));
afterAll(() => cluster.stop());

test.each(around('expire'))('killed %s %s: nothing of the Thread is left', async (phase, commit) => {
  const { threadId } = await cluster.killed(phase, commit, () => cluster.client.run('echo', 'Hi'));
  await eventually(
    async () => Object.keys(await everythingIn(cluster.backend.store, 'default')).length === 0,
  );
  await expect(cluster.client.thread(threadId)).rejects.toMatchObject({ code: 'not_found' });
});
