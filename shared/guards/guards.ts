import { z } from 'zod';
import { registerErrorClass } from '../errors.js';
import type { Caller } from '../identity.js';
import type { Json } from '../json.js';
import { aFunction } from '../schemas/checks.js';
import type { RunContext } from '../tools/tool.js';

/** Thrown by a guard to block a value. Its message is stored and shown, so it must not quote what was blocked. */
export class GuardError extends Error {
  override readonly name = 'GuardError';
}
registerErrorClass(GuardError, 'GuardError');

/** What a guard is told besides the value: which part of the whole it is, and when its time is up. */
export interface Checking<Part extends string> {
  part: Part;
  signal: AbortSignal;
}

export type InputPart = 'input' | 'answer' | 'attachment' | 'file' | 'file_name' | 'text';
export type ResultPart = 'data' | 'text' | 'error' | 'elements' | 'events' | 'progress' | 'step' | 'file';
export type OutputPart = 'answer' | 'commentary' | 'file' | 'file_name';

export interface InputContext extends Caller {
  agentId: string;
  threadId: string;
}

export interface ResultContext extends RunContext {
  tool: string;
  callId: string;
}

export type Guard<Value, Context, Part extends string> = (
  value: Value,
  ctx: Context & Checking<Part>,
) => Value | Promise<Value>;

/** Each returns the value to use, or throws a `GuardError` to block it. Any other error blocks it too. */
export interface Guards<Input = unknown, Output = unknown> {
  /** Runs before anything is stored. The part `input` is the whole input, and every other part is one text. */
  input?: Guard<Input | string, InputContext, InputPart>;
  /** Runs on each part of what a tool returns, throws or reports, before that is stored. */
  result?: Guard<Json, ResultContext, ResultPart>;
  /** Runs before a customer sees the answer, the text that goes with a Tool Call, or a file that is handed back. Every part but `answer` is one text. */
  output?: Guard<Output | string, RunContext, OutputPart>;
  /** The answer once `output` has blocked one and no repair is left. Default: the Run fails. */
  blockedReply?: Output;
}

export const GuardsShape = z
  .strictObject({
    input: aFunction<NonNullable<Guards['input']>>().optional(),
    result: aFunction<NonNullable<Guards['result']>>().optional(),
    output: aFunction<NonNullable<Guards['output']>>().optional(),
    blockedReply: z.unknown().optional(),
  })
  .refine(({ output, blockedReply }) => output !== undefined || blockedReply === undefined, {
    path: ['blockedReply'],
    message: 'Only an `output` guard blocks an answer',
  });
