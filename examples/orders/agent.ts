import { defineAgent, defineTool, ToolError } from 'perdure';
import { z } from 'zod';

const ORDERS = new Map([
  ['A-1001', 'shipped, and due on Thursday'],
  ['A-1002', 'being packed'],
]);

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: 'Find out where an order is.',
  input: z.object({ orderId: z.string().describe('Such as A-1001') }),
  execution: 'readonly',
  run: ({ orderId }) => {
    const status = ORDERS.get(orderId.toUpperCase());
    if (!status) throw new ToolError(`There is no order ${orderId}.`);
    return `Order ${orderId} is ${status}.`;
  },
});

export const orders = defineAgent({
  id: 'orders',
  description: 'Tells customers where their orders are.',
  instructions: 'Tell the customer where their orders are. Look each one up; never guess.',
  tools: [lookUpOrder],
});
