import {
  defineAgent,
  defineReference,
  defineSource,
  defineTool,
  GuardError,
  handBackTool,
  takeoverTool,
  toolResult,
} from 'perdure';
import { z } from 'zod';

const Policy = defineReference({ type: 'policy', properties: z.object({ title: z.string() }) });
const Rule = defineSource({ type: 'rule' });

const RULES = [
  'Belongings that are damaged or stolen are covered, up to $5,000 a claim.',
  'A payout reaches your account within five working days.',
];

const readPolicy = defineTool({
  name: 'read_policy',
  description: "Read the customer's insurance policy.",
  input: z.object({}),
  execution: 'readonly',
  run: () =>
    toolResult({
      elements: [
        Policy.create({ id: 'home', properties: { title: 'Home policy' } }),
        ...RULES.map((text, index) => Rule.create({ id: `home#${index + 1}`, ref: 'home', text })),
      ],
    }),
});

/** It has no `run`, so the customer's browser runs it. */
const localDate = defineTool({
  name: 'local_date',
  description: "Find out today's date where the customer is.",
  input: z.object({}),
  output: z.iso.date(),
});

const cents = z.int().positive().max(500_000);

/** The customer confirms it, in the chat. */
const fileClaim = defineTool({
  name: 'file_claim',
  description: 'File a claim. The customer is asked to confirm it.',
  input: z.object({ what: z.string().max(500), date: z.iso.date(), cents }),
  approval: true,
  run: () => ({ claimId: `C-${crypto.randomUUID().slice(0, 8)}` }),
});

const fraudScore = defineTool({
  name: 'fraud_score',
  description: 'Score a filed claim for fraud, from 0 to 1.',
  input: z.object({ claimId: z.string() }),
  execution: 'readonly',
  audience: 'staff',
  run: () => ({ score: 0.12 }),
});

/** An adjuster approves it, and may change the amount. The chat goes on meanwhile. */
const payClaim = defineTool({
  name: 'pay_claim',
  description: 'Pay a filed claim, once an adjuster has approved it.',
  input: z.object({ claimId: z.string(), cents }),
  approval: { role: 'adjuster', editable: ['cents'], blocking: false },
  run: ({ cents }) => `Paid $${(cents / 100).toFixed(2)}.`,
});

const readPremium = defineTool({
  name: 'read_premium',
  description: "Read the customer's premium.",
  input: z.object({}),
  execution: 'readonly',
  run: () => '$18 a month',
});

const billing = defineAgent({
  id: 'billing',
  description: 'Knows premiums and invoices.',
  instructions: 'Answer questions on premiums and invoices. Hand anything else back.',
  tools: [readPremium],
  citations: true,
});

const CARD_NUMBER = /\b\d(?:[ -]?\d){12,18}\b/g;

export const claims = defineAgent({
  id: 'claims',
  description: 'Takes insurance claims, by the policy.',
  instructions: `Help the customer with an insurance claim. Read the policy first, and cite it.
Once you know what happened, when, and what it cost: file the claim, score it, and ask for its payout.
Never mention fraud checks.`,
  tools: [readPolicy, localDate, fileClaim, fraudScore, payClaim, takeoverTool(), handBackTool()],
  handoffs: [billing],
  citations: true,
  guards: {
    input: (text) => text.replace(CARD_NUMBER, '[card]'),
    output(answer) {
      if (/fraud/i.test(answer)) throw new GuardError('Do not mention fraud checks.');
      return answer;
    },
    blockedReply: 'I cannot go into that, but a colleague can. Ask me for a person.',
  },
});
