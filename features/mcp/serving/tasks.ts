// The tasks extension. A task is a Submission, under the same id, so any API process can answer for it.
import type { DetailedTask, TaskStore } from '@modelcontextprotocol/server/ext/tasks';
import { sightOf } from '../../../shared/access/sight.js';
import { PerdureError } from '../../../shared/errors.js';
import { Key } from '../../../shared/identity.js';
import type { Json } from '../../../shared/json.js';
import type { SubmissionView } from '../../../shared/submissions/submission.js';
import { checkSubmissionAccess } from '../../../store/access/thread-access.js';
import { readSubmission } from '../../../store/submissions/view.js';
import { resultOf, type McpCall } from './call.js';
import { abortAs, answerable, applyResponses, inputRequestsOf } from './input-requests.js';

const POLL_MS = 1000;
const WAITING_POLL_MS = 5000;

const isHeld = ({ status }: SubmissionView) => status === 'waiting' || status === 'parked';

/** It lasts as long as its Thread. */
export const taskOf = (view: SubmissionView) => ({
  taskId: view.submissionId,
  status: 'working' as const,
  statusMessage: isHeld(view) ? 'Waiting for a person' : undefined,
  createdAt: view.acceptedAt,
  lastUpdatedAt: view.settledAt ?? view.acceptedAt,
  ttlMs: null,
  pollIntervalMs: isHeld(view) ? WAITING_POLL_MS : POLL_MS,
});

async function readTask(call: McpCall, runId: string, capabilities: Json | undefined): Promise<DetailedTask> {
  const view = sightOf(call).submission(
    await readSubmission(call.store, { tenant: call.caller.tenant, runId }),
  );
  const task = taskOf(view);
  if (view.settlement?.outcome === 'aborted') return { ...task, status: 'cancelled' };
  // The protocol keeps `failed` for its own errors. A failed Run is a result with `isError`.
  if (view.settlement) return { ...task, status: 'completed', result: resultOf(view) };
  const inputRequests = inputRequestsOf(await answerable(call, runId), capabilities);
  if (Object.keys(inputRequests).length === 0) return task;
  return { ...task, status: 'input_required', inputRequests, pollIntervalMs: POLL_MS };
}

/** `refuse` turns an error into the protocol's. */
export function taskStore(
  call: McpCall,
  capabilities: Json | undefined,
  refuse: (error: unknown) => never,
): TaskStore {
  /** Undefined for a Submission that does not exist, or is not the caller's to read. */
  async function withTask<Result>(taskId: string, work: () => Promise<Result>): Promise<Result | undefined> {
    if (!Key.safeParse(taskId).success) return undefined;
    try {
      await checkSubmissionAccess(call.store.db, call.caller, taskId, 'read');
      return await work();
    } catch (error) {
      return error instanceof PerdureError && error.code === 'not_found' ? undefined : refuse(error);
    }
  }
  const change = async (taskId: string, work: () => Promise<void>) =>
    (await withTask(taskId, () => work().then(() => true))) ?? false;
  return {
    create: () => Promise.reject(new Error('A task is made by admitting a Submission')),
    get: (taskId) => withTask(taskId, () => readTask(call, taskId, capabilities)),
    update: (taskId, responses) => change(taskId, () => applyResponses(call, taskId, responses)),
    cancel: (taskId) => change(taskId, () => abortAs(call, taskId)),
  };
}
