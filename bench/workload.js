// What every system runs: T Turns, each an instant model call and one tool that returns 2 KB, then the answer.
const RESULT_BYTES = 2048;

export const ANSWER = 'Done.';

/** The input and every result begin with the number of Turns left, so the model reads only its last message. */
export const lookUp = ({ left }) => `${left - 1} `.padEnd(RESULT_BYTES, 'lorem ipsum ');

/** The model's next call, or undefined when it answers. */
export function nextCall(lastMessage) {
  const left = Number.parseInt(lastMessage);
  if (Number.isNaN(left)) throw new Error(`The model cannot read: ${lastMessage.slice(0, 80)}`);
  return left > 0 ? { id: `call-${left}`, name: 'look_up', input: { left } } : undefined;
}

export function expectAnswer(text) {
  if (text !== ANSWER) throw new Error(`A Run did not end with the answer, but with ${JSON.stringify(text)}`);
}
