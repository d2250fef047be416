import { scriptedModel, type ScriptedRequest } from 'perdure/testing';

const questionsIn = (input: string) => input.split(/(?<=\?)\s+/);

/** The best passage of a result, as one line with its Marker. */
function bestPassage(output: unknown): string {
  const [, number, lines] = /^(\[\d+\]) file_passage.*((?:\n> .*)+)/m.exec(String(output)) ?? [];
  return lines ? `${lines.replace(/\n> #*|\s+/g, ' ').trim()} ${number}` : 'The file does not say.';
}

/** Searches an uploaded file for each question, and hands back the best passages as a report. */
function reportOn(file: string, { input, results, turn }: ScriptedRequest) {
  const questions = questionsIn(input);
  if (turn === 0)
    return { toolCalls: questions.map((query) => ({ name: 'file_read', input: { file, query } })) };
  const findings = questions.map(
    (question, index) => `## ${question}\n\n${bestPassage(results[index]?.output)}`,
  );
  const text = ['# Report', ...findings].join('\n\n');
  if (turn === 1) return { toolCalls: [{ name: 'hand_back_file', input: { name: 'report.md', text } }] };
  return 'The findings are in report.md.';
}

/** Plays the model when there is no API key: searches for the question, and quotes the two best passages. */
export const researchStandIn = scriptedModel((request) => {
  const { input, results, messages } = request;
  const uploaded = /, code (\w+)\. Search/.exec(messages.findLast(({ role }) => role === 'user')?.text ?? '');
  if (uploaded) return reportOn(uploaded[1]!, request);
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
  return {
    toolCalls: questionsIn(input).map((question) => ({ name: 'ask_researcher', input: { input: question } })),
  };
});
