import { modelFromEnvironment } from '../../activities/models/environment-model.js';
import type { Runtime } from '../../activities/runtime.js';
import type { AgentId, InputOf, OutputOf, SubmissionOptions } from '../../shared/submissions/agent-types.js';
import { type Config, resolveConfig } from '../../features/config.js';
import { withModels } from '../../shared/config/registry.js';
import { nameFiles } from '../../shared/files/name-files.js';
import { LOCAL_CALLER, type Caller } from '../../shared/identity.js';
import { toJson } from '../../shared/json.js';
import { SILENT, type Logger } from '../../shared/logger.js';
import type { RequestView } from '../../shared/requests/request.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import type { Receipt, SubmissionView } from '../../shared/submissions/submission.js';
import { transcriptOf, type TranscriptEntry } from '../../shared/runs/transcript.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import { postgresSettings } from '../../store/database/settings.js';
import { uploadContent } from '../../store/files/uploads.js';
import { listRequests } from '../../store/requests/request-rows.js';
import { respond } from '../../store/access/request-access.js';
import { Store } from '../../store/store.js';
import { abort } from '../../store/settlement/settle.js';
import { submit } from '../../store/submissions/admit.js';
import { waitForSubmission } from '../../store/submissions/view.js';
import { getThread, readEvents } from '../../store/log/thread-log.js';
import { startDirectRuns } from './direct-runs.js';
import { RUN_HOOKS } from '../assemble.js';
import { notFound } from '../../shared/errors.js';
import { readThreadFile } from '../../store/threads/thread-files.js';

export interface EphemeralOptions extends Partial<Caller> {
  /** `file:<path>` or `postgres://…`, to keep history between processes. Default: in memory. */
  databaseUrl?: string;
  /** On PostgreSQL, the schema of Perdure's tables. Default: `PERDURE_DATABASE_SCHEMA`, else `perdure`. */
  databaseSchema?: string;
  logger?: Logger;
}

/** The same Run loop as on Temporal, in this process. Nothing is recovered once the process is gone. */
export interface EphemeralRuntime<C extends Config = Config> {
  submit<Id extends AgentId<C>>(
    agent: Id,
    input: InputOf<C, Id>,
    options?: SubmissionOptions,
  ): Promise<Receipt>;
  /** Submits, and waits for the Settlement. */
  run<Id extends AgentId<C>>(
    agent: Id,
    input: InputOf<C, Id>,
    options?: SubmissionOptions,
  ): Promise<Receipt & Settlement<OutputOf<C, Id>>>;
  /** Waits until a Submission has one of these statuses, or is settled. */
  wait(submissionId: string, ...statuses: SubmissionView['status'][]): Promise<SubmissionView>;
  abort(submissionId: string): Promise<void>;
  requests(threadId?: string): Promise<RequestView[]>;
  respond(requestId: string, payload: unknown): Promise<RequestView>;
  events(threadId: string): Promise<ThreadEvent[]>;
  transcript(threadId: string): Promise<TranscriptEntry[]>;
  /** A file of the Thread, as the client gives it. */
  downloadFile(threadId: string, fileId: string): Promise<Response>;
  /** Aborts what is unsettled, and closes the database. */
  close(): Promise<void>;
}

/** The runtime's own parts, for what is built on it. */
export async function openEphemeral(config: Config, options: EphemeralOptions = {}) {
  const registry = withModels(resolveConfig(config), modelFromEnvironment);
  const store = await Store.open({
    url: options.databaseUrl ?? 'file::memory:',
    version: registry.version,
    runtime: 'ephemeral',
    ...postgresSettings(process.env, options.databaseSchema),
  });
  const runtime: Runtime = {
    store,
    registry,
    logger: options.logger ?? SILENT,
    hooks: RUN_HOOKS,
    stragglers: new Set(),
  };
  const stop = await startDirectRuns(runtime);
  let closing: Promise<void> | undefined;
  return {
    ...runtime,
    close: () => {
      closing ??= stop().then(() => store.close());
      return closing;
    },
  };
}

export async function createEphemeralRuntime<C extends Config>(
  config: C,
  options: EphemeralOptions = {},
): Promise<EphemeralRuntime<C>> {
  const { store, registry, close } = await openEphemeral(config, options);
  const { tenant = LOCAL_CALLER.tenant, principal = LOCAL_CALLER.principal } = options;

  const runtime: EphemeralRuntime<C> = {
    async submit(agent, input, { threadId, idempotencyKey, ...rest } = {}) {
      const files = await nameFiles(rest.files, (file) => uploadContent(store, { tenant, principal }, file));
      const body = toJson({ agent, input, ...rest, files });
      return submit(store, registry, body, { tenant, principal, threadId, idempotencyKey });
    },
    async run(agent, input, how) {
      const receipt = await runtime.submit(agent, input, how);
      const { settlement } = await runtime.wait(receipt.submissionId);
      return { ...receipt, ...(settlement as Settlement<never>) };
    },
    wait: (runId, ...statuses) =>
      waitForSubmission(
        store,
        { tenant, runId },
        { until: ({ status }) => [...statuses, 'settled'].includes(status) },
      ),
    abort: (runId) => abort(store, { tenant, runId }, principal.id),
    requests: (threadId) => listRequests(store.db, tenant, { threadId }),
    respond: (requestId, payload) =>
      respond(store, registry, { tenant, principal, requestId, payload: toJson(payload) }),
    async events(threadId) {
      await getThread(store.db, { tenant, threadId });
      return readEvents(store.db, { tenant, threadId });
    },
    transcript: async (threadId) => transcriptOf(await runtime.events(threadId)),
    async downloadFile(threadId, fileId) {
      const bytes = await readThreadFile(store.db, { tenant, threadId }, fileId);
      if (!bytes) throw notFound('file', fileId);
      return new Response(new Uint8Array(bytes));
    },
    close,
  };
  return runtime;
}
