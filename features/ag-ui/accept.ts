import { z } from 'zod';
import { parseInput, PerdureError } from '../../shared/errors.js';
import { parseKeepingDigits } from '../../shared/exact-json.js';
import type { Json } from '../../shared/json.js';
import { clip } from '../../shared/text.js';
import { CLIENT_ERROR_LIMIT } from '../../shared/tools/client-answer.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { listRequests } from '../../store/requests/request-rows.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { answerIfOpen, ChatMessage, skipClientCalls, submitMessage, type Chat } from '../chat/index.js';
import type { ClientView } from './client-view.js';
import { pageContext } from './page-context.js';
import type { Message, RunInput } from './protocol.js';
import { declarationsOf } from './tools.js';

const Named = z.object({ filename: z.string() });

const Source = z.object({
  type: z.enum(['data', 'url']),
  value: z.string(),
  mimeType: z.string().max(100).default('application/octet-stream'),
});

const Part = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ source: Source, metadata: z.unknown().optional() }).transform(({ source, metadata }) => ({
    type: 'file',
    url: source.type === 'data' ? `data:${source.mimeType};base64,${source.value}` : source.value,
    filename: Named.safeParse(metadata).data?.filename,
  })),
]);

const Content = z.union(
  [z.string().transform((text) => [{ type: 'text', text }]), z.array(Part)],
  'Expected text, or parts that are text or have a `source` of the type "data" or "url"',
);

const Props = z.object({ model: z.string() });

/** Admits a user's message, and returns its Submission. */
export async function acceptMessage(
  chat: Chat,
  { id, content }: Message,
  input: RunInput,
): Promise<SubmissionRow> {
  const field = `messages.${input.messages.length - 1}`;
  const parts = parseInput(Content, content, `${field}.content`);
  const runId = await submitMessage(chat, parseInput(ChatMessage, { id, role: 'user', parts }, field), {
    model: Props.safeParse(input.forwardedProps).data?.model,
    attachments: pageContext(input, id),
    frontEndTools: declarationsOf(input),
  });
  const run = await getSubmission(chat.store.db, { tenant: chat.caller.tenant, runId });
  await skipClientCalls(chat, run);
  return run;
}

/** What a result may mean. It is text, which for most tools holds JSON. */
function answersIn({ content, error }: Message): Json[] {
  if (error) return [{ error: clip(error, CLIENT_ERROR_LIMIT) }];
  if (typeof content !== 'string') return [{ output: (content ?? null) as Json }];
  try {
    return [{ output: parseKeepingDigits(content) }, { output: content }];
  } catch {
    return [{ output: content }];
  }
}

/** Answers with the first meaning that fits the tool's `output`. If none does, returns why the first did not. */
async function answerCall(chat: Chat, requestId: string, result: Message): Promise<PerdureError | undefined> {
  let refusal: PerdureError | undefined;
  for (const answer of answersIn(result)) {
    try {
      await answerIfOpen(chat, requestId, answer);
      return undefined;
    } catch (error) {
      if (!(error instanceof PerdureError) || error.code !== 'invalid_input') throw error;
      refusal ??= error;
    }
  }
  return refusal;
}

/**
 * Records the results that a client has for open calls of Client Tools. One that does not fit stays in the client's
 * messages, so it must not keep out the user's next message.
 */
export async function acceptResults(chat: Chat, view: ClientView, { hasMessage }: { hasMessage: boolean }) {
  const { tenant, threadId } = chat.thread;
  for (const { id, callId } of await listRequests(chat.store.db, tenant, { threadId, kind: 'client_tool' })) {
    const result = view.resultOf(callId);
    const refusal = result && (await answerCall(chat, id, result));
    if (refusal && !hasMessage) throw refusal;
  }
}
