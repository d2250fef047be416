import { setTimeout as sleep } from 'node:timers/promises';
import { bindAgent, defineAgent, defineConfig, defineTool } from 'perdure';
import { z } from 'zod';
import { mockModel } from '../mock-model.js';
import { lookUp } from '../workload.js';

const CONTEXT_TOKENS = 32_000;
export const CALLS_IN_A_WIDE_TURN = 50;

const local = { profile: 'low-latency' };
const limited = { policy: { contextTokenLimit: CONTEXT_TOKENS } };

const agent = (id, { tool, policy, ...options } = {}) =>
  defineAgent({
    id,
    instructions: 'Look things up.',
    tools: [
      defineTool({
        name: 'look_up',
        description: 'Look something up.',
        input: z.object({ left: z.number() }),
        execution: 'readonly',
        run: lookUp,
        ...tool,
      }),
    ],
    policy: { maxTurns: 1e6, maxToolCalls: 1e6, ...policy },
    ...options,
  });

/** Fills a Thread with events quickly: as many Turns as its input says, each with many calls. */
const wideModel = mockModel('v3', CALLS_IN_A_WIDE_TURN);

/** Gives its first token at once, and ends its reply later. */
const talkingModel = {
  ...mockModel('v3'),
  async doStream(options) {
    const { stream } = await mockModel('v3').doStream(options);
    async function* slowToEnd() {
      for await (const part of stream) yield part.type === 'finish' ? sleep(150, part) : part;
    }
    return { stream: ReadableStream.from(slowToEnd()) };
  },
};

export default defineConfig({
  model: mockModel('v3'),
  agents: [
    agent('readonly'),
    agent('ordinary', { tool: { execution: 'ordinary' } }),
    agent('local', local),
    agent('local-ordinary', { ...local, tool: { execution: 'ordinary' } }),
    agent('limited', limited),
    agent('approval', { tool: { execution: 'ordinary', approval: true } }),
    bindAgent(agent('wide', { ...local, ...limited, tool: { run: ({ left }) => `${left - 1}` } }), wideModel),
    bindAgent(agent('talk'), talkingModel),
    bindAgent(agent('local-talk', local), talkingModel),
  ],
});
