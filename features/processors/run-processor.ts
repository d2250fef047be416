import { messageOf } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import type { Principal } from '../../shared/identity.js';
import type { Json } from '../../shared/json.js';
import { RetryPolicy } from '../../shared/policy/retry-policy.js';
import type { ProcessorContext, ResolvedProcessor } from './config.js';
import { preview } from '../../shared/text.js';
import type { Backend } from '../../store/backend.js';
import type { Database } from '../../store/database/tables.js';
import type { JobKind } from '../../store/outbox/outbox.js';
import { memoryHandle } from '../memory/index.js';
import { askForPage, progressOf, updateProgress, type ProgressRow } from './tables.js';
import { getThread, readEvents, selectEvents, type ThreadRef } from '../../store/log/thread-log.js';
import { diagnose } from '../../activities/attempt/run-failure.js';
import { runBounded } from '../../activities/tools/run-bounded.js';

const EVENTS_PER_PAGE = 200;
/** A page is never skipped: it is tried until it passes, or a new version replaces the processor. */
const RETRY = RetryPolicy.parse({ maximumInterval: '5m' });

/** Matches a row until its progress moves on, so a worker that was frozen meanwhile changes nothing. */
const pageOf = ({ tenant, threadId, processor, version, doneOffset }: ProgressRow) => ({
  tenant,
  threadId,
  processor,
  version,
  doneOffset,
});

async function contextOf(backend: Backend, row: ProgressRow): Promise<Omit<ProcessorContext, 'signal'>> {
  const { db } = backend.store;
  const { tenant, threadId, processor, version, doneOffset } = row;
  const { ownerId, agentId, createdAt } = await getThread(db, row);
  const latest = await db
    .selectFrom('submissions')
    .select('principal')
    .where('tenant', '=', tenant)
    .where('threadId', '=', threadId)
    .where('principalId', '=', ownerId)
    .orderBy('position', 'desc')
    .limit(1)
    .executeTakeFirst();
  // Without a list of roles, a principal would have them all.
  const principal = latest
    ? (JSON.parse(latest.principal) as Principal)
    : { id: ownerId, roles: ['submitter'] };
  const caller = { tenant, principal, agentId, threadId };
  return {
    ...caller,
    idempotencyKey: digestOf([backend.store.id, tenant, threadId, createdAt, processor, version, doneOffset]),
    memory: ({ name }) => memoryHandle(backend, name, caller),
  };
}

/** A fork begins with copies, which are processed in the Thread that they were copied from. */
async function copiedThrough(db: Database, ref: ThreadRef): Promise<number> {
  const forked = await selectEvents(db, ref)
    .select('offset')
    .where('type', '=', 'forked')
    .orderBy('offset', 'desc')
    .limit(1)
    .executeTakeFirst();
  return forked ? forked.offset - 1 : 0;
}

/** Prepares the next page unless its output is saved, and applies it. Returns where it ends. */
async function processPage(
  backend: Backend,
  processor: ResolvedProcessor,
  row: ProgressRow,
  stop: AbortSignal,
) {
  const { store } = backend;
  const ctx = await contextOf(backend, row);
  const call = async (code: (ctx: ProcessorContext) => unknown) => {
    const outcome = await runBounded(processor.timeout, stop, (signal) => code({ ...ctx, signal }));
    if (outcome.kind !== 'returned') throw outcome.error;
    return outcome.value;
  };
  let { prepared } = row;
  if (prepared === null) {
    const after = row.doneOffset || (await copiedThrough(store.db, row));
    const range = { after, through: row.wantedOffset, limit: EVENTS_PER_PAGE };
    const events = await readEvents(store.db, row, range);
    const through = events.at(-1)?.offset;
    if (through === undefined) return row.wantedOffset;
    const output = await call((context) => processor.prepare(events, context));
    if (output === undefined) return through;
    prepared = JSON.stringify({ through, output });
    const unprepared = { ...pageOf(row), prepared: null };
    if (!(await store.write('processor_prepare', ({ db }) => updateProgress(db, unprepared, { prepared }))))
      throw new Error('Another worker has taken this page over, or its Thread was erased');
  }
  const { through, output } = JSON.parse(prepared) as { through: number; output: Json };
  await call((context) => processor.apply(output, context));
  return through;
}

/** The outbox job that takes a Thread one page further. */
export function processorJob(
  backend: Backend,
  processor: ResolvedProcessor,
): JobKind<{ threadId: string; version: number }> {
  const { store, logger } = backend;
  return {
    // `prepare` and `apply` each have the processor's own time-out.
    deadlineMs: 2 * processor.timeout + 60_000,
    atOnce: 16,
    backoff: RETRY,
    runsUserCode: true,

    async run({ tenant, threadId, version }, signal) {
      if (version < processor.version) return;
      // In a rolling deploy, another worker may have it.
      if (version > processor.version) throw new Error(`No worker has version ${version} of the processor`);
      const row = await progressOf(store.db, processor)
        .selectAll()
        .where((eb) => eb.and({ tenant, threadId }))
        .executeTakeFirst();
      if (!row || row.doneOffset >= row.wantedOffset) return;
      const doneOffset = await processPage(backend, processor, row, signal);
      await store.write('processor_advance', async (tx) => {
        const done = { doneOffset, prepared: null, failures: 0, error: null };
        if ((await updateProgress(tx.db, pageOf(row), done)) && doneOffset < row.wantedOffset)
          await askForPage(tx, row);
      });
    },

    async onFailure({ db }, { tenant, threadId, version, attempt }, cause) {
      const ref = { tenant, threadId, processor: processor.name, version };
      logger.warn({ ...ref, error: diagnose(cause) }, 'A processor failed');
      await updateProgress(db, ref, { failures: attempt, error: preview(messageOf(cause), 300) });
    },
  };
}
