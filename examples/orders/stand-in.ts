import { scriptedModel } from 'perdure/testing';

/** Plays the model when there is no API key: looks up each order that is named, and repeats what it learns. */
export const ordersStandIn = scriptedModel(({ input, results, messages }) => {
  if (results.length > 0) return messages.at(-1)?.text ?? '';
  const orderIds = input.match(/\b[a-z]-\d+\b/gi);
  if (!orderIds) return 'Which order do you mean? Its id looks like A-1001.';
  return { toolCalls: orderIds.map((orderId) => ({ name: 'look_up_order', input: { orderId } })) };
});
