/** What `perdure init` writes. `more` is the text of further options. */
export const starterConfig = (
  more?: string,
): string => `import { defineAgent, defineConfig, defineTool, modelFromEnvironment } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

const countWords = defineTool({
  name: 'count_words',
  description: 'Count the words in a text.',
  input: z.object({ text: z.string() }),
  // Safe to repeat after a crash. Without this line a tool is never run twice.
  execution: 'readonly',
  run: ({ text }) => text.match(/\\S+/g)?.length ?? 0,
});

const assistant = defineAgent({
  id: 'assistant',
  instructions: 'Answer briefly. Use count_words whenever words are to be counted.',
  tools: [countWords],
});

// Stands in until OPENAI_API_KEY or OPENAI_BASE_URL is set, in the environment or in .env.
// Delete it before you deploy, so that a missing key is an error.
const standIn = scriptedModel(({ input, results: [counted] }) =>
  counted
    ? \`Words in your message: \${JSON.stringify(counted.output)}.\`
    : { toolCalls: [{ name: 'count_words', input: { text: input } }] },
);

export default defineConfig({
  model: modelFromEnvironment() ?? standIn,
  agents: [assistant],${more ? `\n  ${more}` : ''}
});
`;
