import { setTimeout as sleep } from 'node:timers/promises';
import { wrapLanguageModel } from 'ai';
import { scriptedModel } from 'perdure/testing';

const WORD_MS = Number(process.env.CHAT_WORD_MS ?? 80);

// The policy is all that this agent is shown, so its rules are always [2] and [3].
const script = scriptedModel(({ input, results }) => {
  const orderId = /\b[a-z]-\d+\b/i.exec(input)?.[0].toUpperCase();
  const [last] = results;
  if (!last) return { toolCalls: [{ name: 'read_policy' }] };
  if (last.name === 'refund')
    return JSON.stringify(last.output).includes('is refunded')
      ? `Order ${orderId} is refunded. The money reaches your card within five working days [3].`
      : 'The refund was not approved, so nothing has changed.';
  const rule = 'Anything that arrives damaged is refunded in full, and you need not send it back [2].';
  if (!orderId) return `${rule} Which order is it? Its id looks like A-1001.`;
  return {
    text: `I am sorry to hear about order ${orderId}. ${rule} I will ask for the refund now.`,
    toolCalls: [{ name: 'refund', input: { orderId } }],
  };
});

/** Plays the model when there is no API key, a word at a time, so that there is time to reload or stop. */
export const supportStandIn = wrapLanguageModel({
  model: script,
  middleware: {
    specificationVersion: 'v3',
    async wrapStream({ doStream }) {
      const { stream } = await doStream();
      return {
        stream: stream.pipeThrough(
          new TransformStream({
            async transform(part, output) {
              if (part.type !== 'text-delta') return output.enqueue(part);
              for (const delta of part.delta.split(/(?= )/))
                output.enqueue({ ...part, delta: await sleep(WORD_MS, delta) });
            },
          }),
        ),
      };
    },
  },
});
