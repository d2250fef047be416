import type { CoreConfig } from '../../shared/config/config.js';
import type { Json } from '../../shared/json.js';
import { liveMethods } from './live-methods.js';
import { createTransport, keyHeader, type ClientOptions, type Keyed, type Cancellable } from './transport.js';
import type { ForkBody } from '../../shared/trace/fork.js';
import type { CoreApi } from '../routes/index.js';
import type { FileContent } from '../../shared/files/file.js';
import { nameFiles } from '../../shared/files/name-files.js';
import type { AgentId, InputOf, OutputOf, SubmissionOptions } from '../../shared/submissions/agent-types.js';
import type { Settlement } from '../../shared/trace/settlement.js';

type SubmitHow = SubmissionOptions &
  Cancellable &
  CoreApi['POST /v1/threads/{threadId}/submissions']['query'];

const LONG_POLL_SECONDS = 25;

/** The methods for the core's routes. features/client.ts adds those of the features. */
export function coreMethods<C extends CoreConfig>(options: ClientOptions) {
  const call = createTransport<CoreApi>(options);

  /** Stores a file for a Submission to name. The same bytes get the same id. */
  const uploadFile = (file: FileContent, { signal }: Cancellable = {}) =>
    call('POST /v1/files', {
      bytes: 'data' in file ? new Blob([new Uint8Array(file.data)]) : file,
      query: { name: file.name },
      signal,
    });

  /** It makes up an idempotency key if given none, so its own retries never submit twice. */
  async function submit<Id extends AgentId<C>>(agent: Id, input: InputOf<C, Id>, how: SubmitHow = {}) {
    const { threadId, idempotencyKey = crypto.randomUUID(), expect, signal, ...rest } = how;
    const files = await nameFiles(rest.files, (file) => uploadFile(file, { signal }));
    const body = { agent, input: input as Json, ...rest, files };
    // A header holds ASCII alone.
    const headers = { 'idempotency-key': idempotencyKey.replace(/[^ -~]+/gu, encodeURIComponent) };
    if (threadId === undefined) return call('POST /v1/submissions', { body, headers, signal });
    return call('POST /v1/threads/{threadId}/submissions', {
      params: { threadId },
      query: { expect },
      body,
      headers,
      signal,
    });
  }

  /** Reads a Submission, waiting up to `wait` seconds for its Settlement. */
  const submission = (id: string, { wait, signal }: { wait?: number } & Cancellable = {}) =>
    call('GET /v1/submissions/{id}', { params: { id }, query: { wait }, signal });

  /** Waits for a Submission's Settlement, however long that takes. */
  async function settlement(id: string, { signal }: Cancellable = {}): Promise<Settlement> {
    for (;;) {
      const view = await submission(id, { wait: LONG_POLL_SECONDS, signal });
      if (view.settlement) return view.settlement;
    }
  }

  return {
    submit,
    submission,
    settlement,
    /** Submits, and waits for the Settlement. */
    async run<Id extends AgentId<C>>(agent: Id, input: InputOf<C, Id>, how: SubmitHow = {}) {
      const receipt = await submit(agent, input, how);
      const settled = await settlement(receipt.submissionId, how);
      return { ...receipt, ...(settled as Settlement<OutputOf<C, Id>>) };
    },
    submissionInput: (id: string) => call('GET /v1/submissions/{id}/input', { params: { id } }),
    abort: (id: string) => call('POST /v1/submissions/{id}/abort', { params: { id } }),
    /** For operators: the stack and causes behind a failure. */
    diagnostics: (id: string) => call('GET /v1/submissions/{id}/diagnostics', { params: { id } }),
    uploadFile,
    /** The response whose body is a file of the Thread, not yet read. */
    downloadFile: (threadId: string, fileId: string, { signal }: Cancellable = {}) =>
      call('GET /v1/threads/{threadId}/files/{fileId}', {
        params: { threadId, fileId },
        unread: true,
        signal,
      }),

    ...liveMethods(options),
    me: () => call('GET /v1/me', {}),
    agents: () => call('GET /v1/agents', {}),
    requests: (query?: CoreApi['GET /v1/requests']['query']) => call('GET /v1/requests', { query }),
    request: (id: string) => call('GET /v1/requests/{id}', { params: { id } }),
    respond: (id: string, payload: unknown) =>
      call('POST /v1/requests/{id}/response', { params: { id }, body: { payload: payload as Json } }),
    threads: (query?: CoreApi['GET /v1/threads']['query']) => call('GET /v1/threads', { query }),
    thread: (threadId: string) => call('GET /v1/threads/{threadId}', { params: { threadId } }),
    submissions: (threadId: string, query?: CoreApi['GET /v1/threads/{threadId}/submissions']['query']) =>
      call('GET /v1/threads/{threadId}/submissions', { params: { threadId }, query }),
    events: (threadId: string, query?: CoreApi['GET /v1/threads/{threadId}/events']['query']) =>
      call('GET /v1/threads/{threadId}/events', { params: { threadId }, query }),
    transcript: (threadId: string, query?: CoreApi['GET /v1/threads/{threadId}/transcript']['query']) =>
      call('GET /v1/threads/{threadId}/transcript', { params: { threadId }, query }),
    /** The request behind the `model_output` or `compaction` at `offset`, rebuilt from the log. */
    prompt: (threadId: string, offset: number) =>
      call('GET /v1/threads/{threadId}/prompts/{offset}', { params: { threadId, offset } }),
    /** It makes up the new Thread's id if given none, so its own retries never fork twice. */
    fork: (from: string, { before, threadId }: ForkBody = {}) =>
      call('POST /v1/threads/{threadId}/forks', {
        params: { threadId: from },
        body: { before, threadId: threadId ?? `thr_${crypto.randomUUID()}` },
      }),
    /** The Thread's events, with each Attached Child's as the stream of the call that started it. */
    trace: (threadId: string) => call('GET /v1/threads/{threadId}/trace', { params: { threadId } }),
    children: (threadId: string) => call('GET /v1/threads/{threadId}/children', { params: { threadId } }),
    /** The reply's `toThreadId` is the worker's id. */
    startWorker: (threadId: string, name: string, input: unknown, how: Keyed = {}) =>
      call('POST /v1/threads/{threadId}/workers', {
        params: { threadId },
        body: { name, input: input as Json },
        headers: keyHeader(how),
      }),
    sendToWorker: (threadId: string, workerId: string, input: unknown, how: Keyed = {}) =>
      call('POST /v1/threads/{threadId}/workers/{workerId}/messages', {
        params: { threadId, workerId },
        body: { input: input as Json },
        headers: keyHeader(how),
      }),
    workers: (threadId: string) => call('GET /v1/threads/{threadId}/workers', { params: { threadId } }),
    worker: (threadId: string, workerId: string) =>
      call('GET /v1/threads/{threadId}/workers/{workerId}', { params: { threadId, workerId } }),
    cancelWorker: (threadId: string, workerId: string) =>
      call('POST /v1/threads/{threadId}/workers/{workerId}/cancel', { params: { threadId, workerId } }),
    messages: (threadId: string, query?: CoreApi['GET /v1/threads/{threadId}/messages']['query']) =>
      call('GET /v1/threads/{threadId}/messages', { params: { threadId }, query }),
    parkedMessages: (query?: CoreApi['GET /v1/parked-messages']['query']) =>
      call('GET /v1/parked-messages', { query }),
    redrive: (threadId: string, messageId: string) =>
      call('POST /v1/threads/{threadId}/messages/{messageId}/redrive', { params: { threadId, messageId } }),
  };
}
