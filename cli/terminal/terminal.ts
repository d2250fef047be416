import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { PerdureError } from '../../shared/errors.js';
import { partOf, type Json } from '../../shared/json.js';
import { objectIn } from '../../shared/schemas/schema-walk.js';
import type { RequestView } from '../../shared/requests/request.js';
import { say } from './output.js';
import { valueFor } from './read-value.js';

/** A line that comes sooner than this after a question was shown is no answer to it. */
const READING_MS = 500;

/** Lines from a person or a pipe. `ask` gives undefined once there are no more. */
export function openTerminal(signal: AbortSignal) {
  const readline = createInterface({ input: process.stdin, output: process.stderr, signal });
  const lines = readline[Symbol.asyncIterator]();
  let isClosed = signal.aborted;
  readline.on('close', () => {
    isClosed = true;
  });
  let unread = 0;
  readline.on('line', () => unread++);
  async function nextLine(): Promise<string | undefined> {
    const line = signal.aborted ? undefined : ((await lines.next()).value as string | undefined);
    unread--;
    return line?.trim();
  }
  return {
    readline,
    /** Drops what a person typed before they could read the question just shown. A pipe's lines are meant in order. */
    async dropTypedAhead(): Promise<void> {
      if (!process.stdin.isTTY) return;
      await sleep(READING_MS);
      // Ends a line that has been begun, so that it is dropped too.
      if (!isClosed && readline.line) readline.write(null, { name: 'return' });
      while (unread > 0) {
        const line = await nextLine();
        if (line) say(`! Ignored, as it was typed before the question: ${line}`);
      }
    },
    async ask(prompt: string): Promise<string | undefined> {
      for (;;) {
        if (!isClosed && process.stdin.isTTY) {
          readline.setPrompt(prompt);
          readline.prompt();
        }
        const line = await nextLine();
        if (line !== '') return line;
      }
    },
  };
}

export const PROMPTS = {
  approval: 'Answer y, or n and perhaps a reason.',
  clarification: 'Type your answer.',
  unknown_outcome: 'Answer completed, never_happened, retry or abort.',
  client_tool: "Type the tool's output, as JSON.",
  consent: 'Open this link to go on, or press Ctrl-C to abort:',
};

/** A typed line as a Request's answer. Nothing but a plain yes approves, as the line may have been meant as a message. */
export function payloadFor({ kind, expects }: RequestView, line: string): Json {
  if (kind === 'clarification') return valueFor(expects, line, 'The answer');
  if (kind === 'client_tool')
    return { output: valueFor(objectIn(partOf(expects.properties, 'output')), line, 'The output') };
  if (kind === 'unknown_outcome') return { resolution: line.toLowerCase() };
  if (/^y(es)?[.!]?$/i.test(line)) return { approved: true };
  const [denial, reason] = /^no?(?:[\s,.:!]+(.*))?$/i.exec(line) ?? [];
  if (denial) return { approved: false, ...(reason ? { reason } : {}) };
  throw new PerdureError('invalid_input', PROMPTS.approval);
}

/** Shows a refusal, which the person can act on and go on. */
export function sayRefusal(error: unknown): PerdureError {
  if (!(error instanceof PerdureError)) throw error;
  say(`! ${error.message}`);
  return error;
}
