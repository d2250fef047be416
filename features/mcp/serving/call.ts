import type { CallToolResult } from '@modelcontextprotocol/server';
import { PerdureError } from '../../../shared/errors.js';
import type { Caller } from '../../../shared/identity.js';
import type { SubmissionView } from '../../../shared/submissions/submission.js';
import type { Backend } from '../../../store/backend.js';
import type { Serving } from '../config.js';

/** One message to `POST /mcp`, and who sent it. */
export interface McpCall extends Backend {
  caller: Caller;
  serving: Serving;
  signal: AbortSignal;
}

export const saying = (text: string, isError: boolean): CallToolResult => ({
  content: [{ type: 'text', text }],
  isError,
});

export function resultOf({ submissionId, threadId, status, settlement }: SubmissionView): CallToolResult {
  const { outcome, output, finishReason, failure, citations } = settlement ?? {};
  const structuredContent = {
    submissionId,
    threadId,
    status,
    outcome,
    output,
    finishReason,
    failure,
    citations,
  };
  const isError = outcome === 'failed' || outcome === 'aborted';
  return { ...saying(JSON.stringify(structuredContent), isError), structuredContent };
}

/** What the caller is told of an error. An unexpected one's text goes to the log alone. */
export function safeMessage({ logger }: McpCall, error: unknown): string {
  if (error instanceof PerdureError) return error.message;
  const { stack } = Object(error) as Error;
  logger.error({ path: '/mcp', error: stack }, 'A request failed');
  return 'The call may or may not have been accepted. Repeat it only with the same idempotencyKey';
}
