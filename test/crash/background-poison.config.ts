// Code that runs outside any Run, and ends its worker when it is given "poison".
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineConfig, defineMemory, defineProcessor } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { outside } from '../support/outside.js';

async function work(name, text) {
  outside.effect(`${name} ${text}`);
  // The innocent work is under way at the first two deaths.
  if (text !== 'poison' && outside.count(`${name} poison`) < 3) await sleep(3000);
  if (text !== 'poison') return;
  await sleep(200);
  if (name !== 'prepare') process.kill(process.pid, 'SIGKILL');
  setTimeout(() => {
    throw new Error('Thrown in a timer');
  });
  await sleep(600_000, undefined, { ref: false });
}

export default defineConfig({
  model: scriptedModel(() => 'OK.'),
  agents: ['read', 'woken'].map((id) => defineAgent({ id, instructions: 'Help.' })),
  memories: [
    defineMemory({
      name: 'facts',
      remembering: {
        async extract({ text }) {
          await work('extract', text);
          return [{ value: text, quote: text }];
        },
      },
    }),
  ],
  processors: [
    defineProcessor({
      name: 'copy',
      agents: ['read'],
      prepare: (_events, { threadId }) => work('prepare', threadId),
      apply() {},
    }),
  ],
  deliveries: {
    async authorize({ threadId }) {
      await work('authorize', threadId.replace('woken ', ''));
      return true;
    },
  },
});
