import { scriptedModel } from 'perdure/testing';

/** Plays the model when there is no API key: takes every order back, unless that is denied. */
export const returnsStandIn = scriptedModel(({ input, results: [result] }) => {
  if (!result)
    return { toolCalls: [{ name: 'take_back', input: { orderId: /^Order (\S+):/.exec(input)?.[1] } }] };
  if (result.isError) return { json: { decision: 'declined', reply: 'We cannot take this order back.' } };
  return { json: { decision: 'refunded', reply: 'Your parcel has reached us, and we have refunded it.' } };
});
