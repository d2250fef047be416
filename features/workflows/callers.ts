// Perdure's side of `runAgent`.
import type { Client } from '@temporalio/client';
import { RetryLater } from '../../activities/runtime.js';
import { requireRole } from '../../shared/access/roles.js';
import { publicFailure } from '../../shared/access/sight.js';
import { Identity } from '../../shared/config/auth-options.js';
import { notFound, parseInput, PerdureError } from '../../shared/errors.js';
import { Key, LOCAL_CALLER, newId, type Caller } from '../../shared/identity.js';
import type { Backend } from '../../store/backend.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { abort } from '../../store/settlement/settle.js';
import { submit } from '../../store/submissions/admit.js';
import { getSubmission, settlementOf, submissionIn } from '../../store/submissions/ledger.js';
import { withThread } from '../../store/threads/locked-thread.js';
import {
  isTooLarge,
  type AgentCall,
  type CallPlace,
  type Ending,
  type SubmissionRef,
} from '../../workflows/features/agent-calls.js';
import { keyOf } from './call-key.js';
import { putLink, selectLinks } from './tables.js';

/** The workflow that scheduled an activity, as Temporal names it. */
export interface CallingWorkflow {
  workflowId: string;
  workflowType: string;
}

/** Ends the id of a Submission that a workflow made, so that no other's Settlement has to look for a caller. */
const MARK = 'wf';

export const mayHaveCallers = (submissionId: string): boolean => submissionId.endsWith(MARK);

const BUSY_PAUSE_MS = 5000;

/** Whoever can start a workflow in the namespace can name any principal, so an API with `auth` must opt in. */
async function callerOf({ registry }: Backend, workflow: CallingWorkflow, call: AgentCall): Promise<Caller> {
  const { auth, allowRunAgent: allow = !auth } = registry;
  const given = parseInput(Identity, {
    tenant: call.tenant,
    principal: call.principal ?? { id: 'workflow' },
  });
  const caller = auth || call.principal ? given : { ...given, principal: LOCAL_CALLER.principal };
  const isAllowed =
    typeof allow === 'function' ? await allow({ ...caller, ...workflow, agentId: call.agent }) : allow;
  if (isAllowed !== true)
    throw new PerdureError(
      'forbidden',
      "This workflow may not run this agent. See the config's `allowRunAgent`",
    );
  requireRole(caller, 'submitter', 'Running an agent');
  return caller;
}

/** What the workflow's history gets of a Settlement. A failure's private text stays in the database. */
function endingOf(row: SubmissionRow): Ending | undefined {
  const settlement = settlementOf(row);
  if (!settlement) return undefined;
  const { outcome, output, finishReason, usage, files, failure } = settlement;
  const failed = (code: string, message: string): Ending => ({
    error: { type: 'AgentFailed', code, message },
  });
  if (outcome === 'aborted')
    return { error: { type: 'AgentAborted', code: 'aborted', message: 'The Run was aborted' } };
  if (failure) return { error: { type: 'AgentFailed', ...publicFailure(failure) } };
  if (output === undefined) return failed('taken_over', 'Staff have the Thread, so the agent gave no answer');
  if (isTooLarge(output))
    return failed(
      'output_too_large',
      `The Run completed with an output over 1 MiB. Read Submission ${row.id} from the API`,
    );
  return { result: { output, submissionId: row.id, threadId: row.threadId, finishReason, usage, files } };
}

/** A refusal ends the call. What may pass, such as a full queue or a guard's outage, is tried again. */
function refused(error: unknown): Ending {
  if (!(error instanceof PerdureError) || error.code === 'unavailable') throw error;
  if (error.code === 'rate_limited') throw new RetryLater(error.message, BUSY_PAUSE_MS);
  return { error: { type: 'AgentRefused', code: error.code, message: error.message } };
}

export async function submitToAgent(
  backend: Backend,
  client: Client,
  workflow: CallingWorkflow,
  { call, place }: { call: AgentCall; place: CallPlace },
): Promise<{ submission?: SubmissionRef; ending?: Ending }> {
  const { store, registry } = backend;
  const { workflowId } = workflow;
  try {
    const caller = await callerOf(backend, workflow, call);
    parseInput(Key.optional(), call.idempotencyKey, 'idempotencyKey');
    const idempotencyKey = await keyOf(client, workflowId, call, place);
    const body = { agent: call.agent, input: call.input, model: call.model };
    const how = { ...caller, threadId: call.threadId, idempotencyKey, admitAs: newId('sub') + MARK };
    const { submissionId, threadId } = await submit(store, registry, body, how);
    if (!mayHaveCallers(submissionId))
      throw new PerdureError('conflict', 'The API has used this idempotency key');
    const submission = { tenant: caller.tenant, submissionId, threadId };
    // Under the Thread's lock, so either this sees the Settlement or the Settlement sees this link.
    const ending = await withThread(store, 'link_workflow', submission, async (thread) => {
      const known = endingOf(await submissionIn(thread, submissionId));
      const status = known ? 'closed' : 'open';
      const { firstRunId } = place;
      await putLink(thread, {
        submissionId,
        workflowId,
        firstRunId,
        kind: 'caller',
        status,
        callId: null,
        step: null,
      });
      return known;
    });
    return { submission, ending };
  } catch (error) {
    return { ending: refused(error) };
  }
}

/** A workflow reads and aborts only what it has submitted. */
async function ownRun(
  { store }: Backend,
  { workflowId }: CallingWorkflow,
  { tenant, submissionId }: SubmissionRef,
) {
  const run = { tenant, runId: submissionId };
  const own = selectLinks(store.db, run).where((eb) => eb.and({ workflowId, kind: 'caller' }));
  return (await own.executeTakeFirst()) && run;
}

export async function readAgentResult(backend: Backend, workflow: CallingWorkflow, ref: SubmissionRef) {
  const run = await ownRun(backend, workflow, ref);
  // Its Thread has been erased since.
  if (!run)
    return {
      error: {
        type: 'AgentFailed',
        code: 'not_found',
        message: notFound('Submission', ref.submissionId).message,
      },
    } as const;
  return endingOf(await getSubmission(backend.store.db, run)) ?? null;
}

export async function abortAgent(
  backend: Backend,
  workflow: CallingWorkflow,
  ref: SubmissionRef,
): Promise<void> {
  const run = await ownRun(backend, workflow, ref);
  if (run) await abort(backend.store, run, 'temporal');
}
