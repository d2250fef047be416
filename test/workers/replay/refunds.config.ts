import { defineAgent, defineConfig, defineTool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

export const paid: number[] = [];

const refund = defineTool({
  name: 'refund',
  description: 'Refunds an order.',
  input: z.object({ cents: z.number() }),
  run({ cents }) {
    if (process.env.REPLAYING) process.exit(99);
    paid.push(cents);
  },
});

/** With `GENEROUS`, it doubles what a customer with that text asks for. */
const model = scriptedModel(({ input, turn }) => {
  const cents = input === process.env.GENEROUS ? 8400 : 4200;
  return turn === 0 ? { toolCalls: [{ name: 'refund', input: { cents } }] } : 'Refunded.';
});

export default defineConfig({
  model,
  prices: { scripted: { input: 1000, output: 1000 } },
  agents: ['support', 'sales'].map((id) => defineAgent({ id, instructions: 'Help.', tools: [refund] })),
});
