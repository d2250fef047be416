import { z } from 'zod';
import {
  ExpectedThread,
  Receipt,
  SubmissionBody,
  SubmissionView,
} from '../../shared/submissions/submission.js';
import { withTimeLimit } from '../../shared/time-limit.js';
import { abort } from '../../store/settlement/settle.js';
import { submit } from '../../store/submissions/admit.js';
import { readSubmission, waitForSubmission } from '../../store/submissions/view.js';
import { defineRoute, IdempotencyKey, type RouteCall } from '../http/route.js';
import { FileRef } from '../../shared/files/file.js';
import { JsonValue } from '../../shared/json.js';
import { Input, type EventOf, type ThreadEvent } from '../../shared/trace/events.js';
import { getSubmission, readInput } from '../../store/submissions/ledger.js';

/** A longer `wait` is cut to this many seconds. */
const MAX_WAIT_SECONDS = 300;

async function accept({
  store,
  registry,
  caller,
  params,
  query,
  body,
  request,
  response,
}: RouteCall<{ threadId: string } | undefined, { expect?: ExpectedThread } | undefined>) {
  const idempotencyKey = request.get('idempotency-key');
  const receipt = await submit(store, registry, body, { ...caller, ...params, ...query, idempotencyKey });
  response.location(`${request.baseUrl}/v1/submissions/${receipt.submissionId}`);
  return receipt;
}

export const submissionRoutes = [
  defineRoute('POST /v1/threads/{threadId}/submissions', {
    summary: 'Submit work to a Thread, opening it on first use',
    role: 'submitter',
    status: 202,
    query: z.object({
      expect: ExpectedThread.optional().describe(
        '`new`: 409 if the Thread is in use. `existing`: 404 if it is not there.',
      ),
    }),
    headers: IdempotencyKey,
    body: SubmissionBody,
    reply: Receipt,
    handle: accept,
  }),
  defineRoute('POST /v1/submissions', {
    summary: 'Submit work to a new Thread',
    role: 'submitter',
    status: 202,
    headers: IdempotencyKey,
    body: SubmissionBody,
    reply: Receipt,
    handle: accept,
  }),
  defineRoute('GET /v1/submissions/{id}', {
    summary: 'Read a Submission, waiting up to `wait` seconds for its Settlement',
    query: z.object({ wait: z.coerce.number('Expected a number of seconds').min(0).default(0) }),
    reply: SubmissionView,
    async handle({ store, caller, sight, params, query, signal }) {
      const run = { tenant: caller.tenant, runId: params.id };
      if (query.wait === 0) return sight.submission(await readSubmission(store, run));
      const ms = Math.min(query.wait, MAX_WAIT_SECONDS) * 1000;
      return sight.submission(
        await withTimeLimit(ms, signal, (signal) => waitForSubmission(store, run, { signal })),
      );
    },
  }),
  defineRoute('GET /v1/submissions/{id}/input', {
    summary: "Read a Submission's input, which is in the log only once its Run has started",
    reply: z.object({ input: JsonValue, files: z.array(FileRef), principalId: z.string().nullable() }),
    async handle({ store, caller: { tenant }, sight, params }) {
      const row = await getSubmission(store.db, { tenant, runId: params.id });
      const { input, from, files } = await readInput(store.db, row);
      // Redacted as the event that it will become.
      const draft = {
        type: 'input',
        payload: input,
        from,
        files,
        principalId: row.principalId,
        audience: from?.audience,
      };
      const shown = sight.event(Input.parse(draft) as ThreadEvent) as EventOf<'input'>;
      return { input: shown.payload, files: shown.files ?? [], principalId: shown.principalId };
    },
  }),
  defineRoute('POST /v1/submissions/{id}/abort', {
    summary: 'Abort a Submission',
    role: 'submitter',
    status: 202,
    reply: SubmissionView,
    async handle({ store, caller, sight, params }) {
      const run = { tenant: caller.tenant, runId: params.id };
      await abort(store, run, caller.principal.id);
      return sight.submission(await readSubmission(store, run));
    },
  }),
  defineRoute('GET /v1/submissions/{id}/diagnostics', {
    summary: "Read the stack and causes behind a Submission's failure",
    role: 'operator',
    reply: z.object({ diagnostics: z.string().nullable() }),
    async handle({ store, caller: { tenant }, params }) {
      const { diagnostics } = await getSubmission(store.db, { tenant, runId: params.id });
      return { diagnostics: JSON.parse(diagnostics ?? 'null') as string | null };
    },
  }),
];
