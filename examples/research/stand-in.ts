import { scriptedModel } from 'perdure/testing';

/** Plays the model when there is no API key: searches for the question, and quotes the two best passages. */
export const researchStandIn = scriptedModel(({ input, results, messages }) => {
  if (results.length === 0) return { toolCalls: [{ name: 'search', input: { query: input } }] };
  const passages = [...(messages.at(-1)?.text ?? '').matchAll(/^(\[\d+\]) passage.*\n> (.*)/gm)];
  const sentences = passages.slice(0, 2).map(([, number, text]) => `${text} ${number}`);
  return sentences.join(' ') || 'The documents do not say.';
});

/** Asks one researcher for each question in the input, and repeats the last line of each result: its answer. */
export const surveyStandIn = scriptedModel(({ input, results }) => {
  if (results.length > 0)
    return results
      .map(({ output }) => (typeof output === 'string' ? output.split('\n').at(-1) : ''))
      .join('\n');
  const questions = input.split(/(?<=\?)\s+/);
  return { toolCalls: questions.map((question) => ({ name: 'ask_researcher', input: { input: question } })) };
});
