import { defineAgent, defineTool, runWorkflow } from 'perdure';
import { z } from 'zod';

const takeBack = defineTool({
  name: 'take_back',
  description: 'Have an order collected, and refund it once it has arrived.',
  input: z.object({ orderId: z.string() }),
  execution: 'durable',
  approval: { about: ({ orderId }) => `Take back and refund order ${orderId}?` },
  run: ({ orderId }, ctx) => runWorkflow(ctx, 'collectAndRefund', { taskQueue: 'shop', args: [orderId] }),
});

export const returns = defineAgent({
  id: 'returns',
  description: 'Decides on a complaint, and takes faulty goods back.',
  instructions: 'If the goods are faulty, take the order back. Write the customer a short reply.',
  input: z.object({ orderId: z.string(), complaint: z.string() }),
  output: z.object({ decision: z.enum(['refunded', 'declined']), reply: z.string() }),
  prompt: ({ orderId, complaint }) => `Order ${orderId}: ${complaint}`,
  tools: [takeBack],
});
