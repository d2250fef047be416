import { defineAgent, defineReference, defineSource, defineTool, toolResult } from 'perdure';
import { z } from 'zod';

const Policy = defineReference({ type: 'policy', properties: z.object({ title: z.string() }) });
const Rule = defineSource({ type: 'rule' });

const RULES = [
  'Anything that arrives damaged is refunded in full, and need not be sent back.',
  'A refund reaches the card that paid within five working days.',
];

const readPolicy = defineTool({
  name: 'read_policy',
  description: "Read the shop's rules on refunds.",
  input: z.object({}),
  execution: 'readonly',
  run: () =>
    toolResult({
      elements: [
        Policy.create({ id: 'refunds', properties: { title: 'Refund policy' } }),
        ...RULES.map((text, index) => Rule.create({ id: `refunds#${index + 1}`, ref: 'refunds', text })),
      ],
    }),
});

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order in full.',
  input: z.object({ orderId: z.string().describe('Such as A-1001') }),
  approval: true,
  run: ({ orderId }) => `Order ${orderId} is refunded.`,
});

export const support = defineAgent({
  id: 'support',
  description: 'Handles refunds, by the policy.',
  instructions: 'Help the customer with refunds. Read the policy first, and cite it.',
  tools: [readPolicy, refund],
  citations: true,
});
