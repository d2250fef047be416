import { PerdureError } from '../../shared/errors.js';
import { asText, toJson, type Json } from '../../shared/json.js';
import { backoffMs, RetryPolicy } from '../../shared/policy/retry-policy.js';
import { diagnose } from '../../activities/attempt/run-failure.js';
import { RetryLater } from '../../activities/runtime.js';
import { runBounded } from '../../activities/tools/run-bounded.js';
import type { Backend } from '../../store/backend.js';
import type { RememberingRef } from '../../workflows/features/remember.js';
import { checkWritable, contentOf, findDocument, saveRevision } from './documents.js';
import { contributed, textOf } from './entries.js';
import { extractProposal } from './extract.js';
import { inLine } from './in-line.js';
import { commitStage, findIntent, type Admitted } from './intents.js';
import { definitionOf, type ResolvedMemory } from './options.js';
import { isUnderWay, type RememberingStatus } from './schemas.js';
import type { IntentRow } from './tables.js';

/** The whole conditional write: these lines, added to this revision of the target. */
interface PreparedWrite {
  expectedRevision: number;
  lines: string[];
}

/** About a minute, for a rolling deploy to bring a worker that has the memory. */
const WHILE_UNKNOWN = RetryPolicy.parse({ maximumAttempts: 8 });

const admittedIn = (row: IntentRow) => JSON.parse(row.admitted!) as Admitted;

/** A stage that failed for a reason that the intent counts. Any other error is an outage, and is waited out. */
class StageFailure extends Error {}

async function bounded<Value>(
  name: string,
  ms: number,
  outer: AbortSignal,
  code: (signal: AbortSignal) => Value,
) {
  const outcome = await runBounded(ms, outer, code);
  if (outcome.kind === 'returned') return outcome.value as Awaited<Value>;
  outer.throwIfAborted();
  const cause = outcome.error;
  // What a user's code or a provider throws may hold anything, so only the worker's log gets it.
  const why = cause instanceof PerdureError ? cause.message : "The worker's log says why";
  throw new StageFailure(`${name} failed. ${why}`, { cause });
}

async function propose(backend: Backend, memory: ResolvedMemory, row: IntentRow, signal: AbortSignal) {
  const { findings, unsupported } = await bounded('Extraction', memory.remembering.timeout, signal, (inner) =>
    extractProposal(backend, memory, admittedIn(row), inner),
  );
  return commitStage(backend.store, 'remembering_proposal', row, async () => ({
    status: 'proposed',
    proposal: JSON.stringify(findings),
    unsupported,
    failures: 0,
    error: null,
  }));
}

async function prepare(
  { store }: Backend,
  { remembering }: ResolvedMemory,
  row: IntentRow,
  signal: AbortSignal,
) {
  const { proposal, render = (value) => asText(toJson(value)), timeout } = remembering;
  const document = await findDocument(store.db, row, row.target);
  // The target may have been made in another scope since, and then its text is not for this caller's code.
  checkWritable(document, [row.scope]);
  const target = { text: textOf(contentOf(document)) };
  const lines = await bounded('Rendering', timeout, signal, () =>
    (JSON.parse(row.proposal!) as { value: Json }[])
      .map(({ value }) => render(proposal.parse(value), target) ?? '')
      .map((line) => Buffer.from(line).toString().replace(/\s+/g, ' ').trim())
      .filter(Boolean),
  );
  const prepared = JSON.stringify({
    expectedRevision: document?.revision ?? 0,
    lines,
  } satisfies PreparedWrite);
  return commitStage(store, 'remembering_prepare', row, async () => ({ status: 'prepared', prepared }));
}

/** The write and the intent's end commit together, so a replay finds both done or neither. */
const write = ({ store }: Backend, _memory: ResolvedMemory, row: IntentRow) =>
  commitStage(store, 'remembering_write', row, async (tx) => {
    const { expectedRevision, lines } = JSON.parse(row.prepared!) as PreparedWrite;
    const document = await findDocument(tx.db, row, row.target);
    if ((document?.revision ?? 0) !== expectedRevision)
      return { status: 'proposed', prepared: null, conflicts: row.conflicts + 1 };
    const before = contentOf(document);
    const content = contributed(before, lines, admittedIn(row).by);
    if (JSON.stringify(content) === JSON.stringify(before)) return { status: 'saved', error: null };
    const previous = document ?? { ...row, id: row.target, revision: 0, metadata: '{}' };
    return { status: 'saved', error: null, revision: await saveRevision(tx, previous, content) };
  });

const STAGES = { queued: propose, proposed: prepare, prepared: write };

async function runStage(
  backend: Backend,
  row: IntentRow | undefined,
  signal: AbortSignal,
): Promise<RememberingStatus> {
  const { store, registry, logger } = backend;
  if (!row || !isUnderWay(row.status)) return row?.status ?? 'suppressed';
  const memory = [...registry.memories.values()].find((each) => definitionOf(each) === row.definition);
  try {
    if (!memory) throw new StageFailure(`No worker has the memory ${row.definition}`);
    return await STAGES[row.status as keyof typeof STAGES](backend, memory, row, signal);
  } catch (error) {
    if (!(error instanceof StageFailure || error instanceof PerdureError)) throw error;
    logger.warn({ tenant: row.tenant, id: row.id, error: diagnose(error) }, 'A stage of Remembering failed');
    const [retry, failures] = [memory?.remembering.retry ?? WHILE_UNKNOWN, row.failures + 1];
    const final = error instanceof PerdureError || failures >= retry.maximumAttempts;
    const status = await commitStage(store, 'remembering_failure', row, async () => ({
      status: final ? 'failed' : row.status,
      failures,
      error: error.message,
    }));
    if (isUnderWay(status)) throw new RetryLater('A stage of Remembering failed', backoffMs(retry, failures));
    return status;
  }
}

/** Takes an intent further. It reads where it stands from the store, so it is safe to repeat. */
export async function advanceRemembering(
  backend: Backend,
  ref: RememberingRef,
  signal: AbortSignal,
): Promise<RememberingStatus> {
  const read = () => findIntent(backend.store.db, ref);
  const row = await read();
  let status = await runStage(backend, row, signal);
  if (row?.status !== 'prepared' || status !== 'proposed') return status;
  // Intents that lost a write conflict retry one at a time. If they raced again, only one would win each round.
  return inLine(JSON.stringify([backend.store.id, row.tenant, row.namespace, row.target]), async () => {
    while (isUnderWay(status)) status = await runStage(backend, await read(), signal);
    return status;
  });
}
