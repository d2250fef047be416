import { expect } from '@jest/globals';
import { mayBeGone } from '../support/crash.js';
import { doing, plan } from './plan.js';
import type { Scenario } from './run-scenarios.js';

const oneReply: Scenario['run'] = async ({ crash, submit, tag, release, settled, events, cluster }) => {
  const receipt = await crash(() => submit(tag, { agent: 'drawling' }));
  release();
  expect((await settled(receipt)).output).toMatch(/^\.*No plan\.$/);
  expect(await events('model_output')).toHaveLength(1);
  expect(await cluster.backend.store.db.selectFrom('drafts').select('id').execute()).toEqual([]);
};

const NOTE = { name: 'note.txt', data: Buffer.alloc(600_000, 'a note\n') };

const wholeFile: Scenario['run'] = async ({ crash, submit, settled, tag, client }) => {
  const file = await crash(() => client.uploadFile(NOTE));
  await settled(await submit(plan('Read.'), { files: [file] }));
  expect(await (await client.downloadFile(tag, file.id)).text()).toBe(`${NOTE.data}`);
};

/** The commits on a Thread that are no part of a Run's own progress. */
export const THREAD_SCENARIOS: Scenario[] = [
  { commit: 'claim_draft', outcome: 'one reply stands, and no Draft is left', run: oneReply },
  {
    commit: 'draft_pieces',
    outcome: 'one reply stands, the lost one is charged, and no Draft is left',
    async run(scene) {
      await oneReply(scene);
      const [lost] = await scene.events('model_discarded');
      expect(lost.usage.completionTokens).toBeGreaterThan(0);
    },
  },
  {
    commit: 'fork',
    outcome: "the client's retry gives one fork, which repeats no effect",
    async run({ crash, submit, settled, tag, client, count, cluster }) {
      await settled(await submit(doing('pay', { tag })));
      const { threadId } = await crash(() => client.fork(tag));
      const { output } = await settled(await submit(plan('Forked.'), { threadId }));
      expect([output, count('pay')]).toEqual(['Forked.', 1]);
      expect(await cluster.events(threadId, 'forked')).toHaveLength(1);
    },
  },
  {
    commit: 'import_thread',
    outcome: "the client's retry gives one history",
    async run({ crash, tag, client, cluster }) {
      const messages = [
        { role: 'user', content: 'Hello' },
        { role: 'assistant', content: 'Hi' },
      ];
      await crash(() => client.importThread(tag, { agent: 'puppet', messages }));
      expect(await cluster.events(tag, 'model_output')).toHaveLength(1);
    },
  },
  { commit: 'begin_upload', outcome: "the client's retry stores the whole file", run: wholeFile },
  { commit: 'upload_chunk', outcome: "the client's retry stores the whole file", run: wholeFile },
  { commit: 'end_upload', outcome: "the client's retry stores the whole file", run: wholeFile },
  {
    commit: 'drop_upload',
    outcome: "the client's retry hears why its file is refused",
    async run({ crash, client }) {
      const refused = await crash(() => client.uploadFile({ data: Buffer.alloc(0) }).catch(String));
      expect(refused).toContain('is empty');
    },
  },
  {
    commit: 'erase',
    outcome: 'the Thread and its child are both gone',
    async run({ crash, submit, settled, tag, client }) {
      await settled(await submit(doing('child', { input: plan('Done.') })));
      const { children } = await client.children(tag);
      await crash(() => client.eraseThread(tag).catch(mayBeGone));
      for (const threadId of [tag, children[0].threadId])
        await expect(client.thread(threadId)).rejects.toMatchObject({ code: 'not_found' });
    },
  },
];
