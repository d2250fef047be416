import { defineAgent, defineSubagent } from 'perdure';
import { research } from './agent.js';

/** Fans out: one researcher for each part of the question, side by side. Their Citations become its own. */
export const survey = defineAgent({
  id: 'survey',
  description: 'Splits a broad question among parallel researchers, and joins their answers.',
  instructions:
    'Split the request into separate questions, and ask a researcher each of them, all in one reply. ' +
    'Then answer from their findings alone, keeping their citations.',
  tools: [
    defineSubagent({
      name: 'ask_researcher',
      description: 'Have one question answered from the documents.',
      agent: research,
      grants: ['search', 'read', 'reopen'],
      budget: { tokenBudget: 100_000 },
    }),
  ],
  citations: 'repair',
});
