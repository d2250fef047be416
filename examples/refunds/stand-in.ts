import { scriptedModel } from 'perdure/testing';

/** Plays the model when there is no API key: refunds each order that is named, and repeats what it learns. */
export const refundsStandIn = scriptedModel(({ input, results, messages }) => {
  if (results.length > 0) return messages.at(-1)?.text ?? '';
  const calls = (input.match(/\b[a-z]-\d+\b/gi) ?? []).map((orderId) => ({
    name: 'refund',
    input: { orderId },
  }));
  return calls.length > 0 ? { toolCalls: calls } : 'Which order should I refund? Its id looks like A-1001.';
});
