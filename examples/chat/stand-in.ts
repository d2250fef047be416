import { setTimeout as sleep } from 'node:timers/promises';
import { scriptedModel, type ScriptedRequest } from 'perdure/testing';

/** Long enough to reload or stop. */
const REPLY_MS = Number(process.env.CHAT_REPLY_MS ?? 600);

const call = (name: string, input = {}, text = '') => ({ text, toolCalls: [{ name, input }] });

// The policy is all that this agent is shown, so its rules are always [2] and [3].
const COVERED = 'Belongings that are damaged or stolen are covered [2].';
const ABOUT_BILLING = /premium|invoice|bill/i;

function billing({ input, results: [last] }: ScriptedRequest) {
  if (!ABOUT_BILLING.test(input)) return call('transfer_to_claims');
  if (last?.name !== 'read_premium') return call('read_premium');
  return `This is billing. Your premium is ${last.output as string}.`;
}

/** The last match of `pattern` in what the model has been shown. */
const lastSeen = ({ messages }: ScriptedRequest, pattern: RegExp) =>
  messages.flatMap(({ text }) => pattern.exec(text) ?? []).at(-1);

function centsIn(text: string): number {
  const dollars = /\$ ?([\d,]+(?:\.\d\d)?)/.exec(text)?.[1] ?? '0';
  return Math.round(Number(dollars.replaceAll(',', '')) * 100);
}

function claim(request: ScriptedRequest) {
  const { input, messages, results } = request;
  const [last] = results;
  const cents = centsIn(input);
  const claimId = lastSeen(request, /C-[0-9a-f]{8}/);
  if (last?.isError) return 'That did not go ahead, so nothing has been paid.';
  switch (last?.name) {
    case 'read_policy': {
      const hasPhoto = messages.at(-3)?.content.some(({ type }) => type === 'file');
      const opening = hasPhoto ? `Thank you for the photo. ${COVERED}` : COVERED;
      if (cents === 0) return `${opening} What happened, and what will it cost in dollars?`;
      return call('local_date', {}, `I am sorry to hear that. ${opening}`);
    }
    case 'local_date':
      return call(
        'file_claim',
        { what: input.slice(0, 500), date: last.output, cents },
        'Shall I file this claim?',
      );
    case 'file_claim':
      return call('fraud_score', { claimId });
    case 'fraud_score':
      return call('pay_claim', { claimId, cents }, 'Your claim is filed. An adjuster will look at it.');
    case 'pay_claim':
      return `${/Paid \$[\d.]+\./.exec(JSON.stringify(last.output))?.[0]} It reaches your account within five working days [3].`;
    default:
      return call('read_policy');
  }
}

function desk(request: ScriptedRequest) {
  const { input, results } = request;
  if (results[0]?.name === 'ask_for_person') return 'I have asked a colleague to join us.';
  if (results[0]?.name === 'hand_back_file') return 'Here is the form.';
  if (/\bform\b/i.test(input))
    return call('hand_back_file', { name: 'Claim form.txt', text: 'What happened:\nWhen:\nWhat it cost:\n' });
  if (/person|human/i.test(input)) return call('ask_for_person', { reason: 'The customer asked.' });
  if (ABOUT_BILLING.test(input)) return call('transfer_to_billing');
  // A careless model, even when it is told again: the output guard keeps this from the customer.
  if (/\bwhy\b|fraud/i.test(input)) return 'We check every claim for fraud first.';
  return claim(request);
}

/** Plays both agents' model when there is no API key. */
export const claimsStandIn = scriptedModel(async (request) => {
  await sleep(REPLY_MS, undefined, { signal: request.signal });
  return request.tools.includes('read_premium') ? billing(request) : desk(request);
});
