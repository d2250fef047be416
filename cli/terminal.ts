import { createInterface } from 'node:readline';
import { PerdureError } from '../shared/errors.js';
import type { Json } from '../shared/json.js';
import type { RequestView } from '../shared/requests/request.js';
import { say } from './output.js';
import { valueFor } from './read-value.js';

/** Lines from a person or a pipe. `ask` gives undefined once there are no more. */
export function openTerminal(signal: AbortSignal) {
  const readline = createInterface({ input: process.stdin, output: process.stderr, signal });
  const lines = readline[Symbol.asyncIterator]();
  let isClosed = signal.aborted;
  readline.on('close', () => (isClosed = true));
  return {
    readline,
    async ask(prompt: string): Promise<string | undefined> {
      for (;;) {
        if (!isClosed && process.stdin.isTTY) {
          readline.setPrompt(prompt);
          readline.prompt();
        }
        const line = signal.aborted ? undefined : ((await lines.next()).value as string | undefined);
        if (line?.trim() !== '') return line?.trim();
      }
    },
  };
}

export const PROMPTS = {
  approval: 'Answer y, or n and perhaps a reason.',
  clarification: 'Type your answer.',
  unknown_outcome: 'Answer completed, never_happened, retry or abort.',
};

/** A typed line as a Request's answer. Nothing but a plain yes approves, as the line may have been typed ahead. */
export function payloadFor({ kind, expects }: RequestView, line: string): Json {
  if (kind === 'clarification') return valueFor(expects, line, 'The answer');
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
