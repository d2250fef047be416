import type { Backend } from '../../store/backend.js';
import type { Store } from '../../store/store.js';
import { getSubmission, selectSubmissions } from '../../store/submissions/ledger.js';
import { decodeRecord, getThread, readRecords, type ThreadRef } from '../../store/threads/thread-log.js';
import type { ThreadEvent } from '../../shared/trace/events.js';
import type { Deployment } from '../deployment.js';
import {
  activityResults,
  checkHistory,
  fetchHistories,
  type ActivityResult,
  type History,
} from './history.js';
import { checkThread, type ThreadSnapshot, type Violation } from './invariants.js';

export interface VerifyOptions {
  /** Default: every tenant, or with `threadId` or `submissionId`, `default`. */
  tenant?: string;
  threadId?: string;
  /** Checks its Thread, and its history alone. */
  submissionId?: string;
  /** With `submissionId`: a saved history to check, in place of the one that Temporal has. */
  history?: History;
}

export interface Verification {
  threads: number;
  submissions: number;
  events: number;
  /** Runs whose history was compared with the log, and those whose history Temporal does not have. */
  histories: number;
  historiesMissing: number;
  violations: Violation[];
}

async function snapshotOf(store: Store, ref: ThreadRef): Promise<ThreadSnapshot> {
  const reading = store.db.transaction();
  const consistent = store.engine === 'postgres' ? reading.setIsolationLevel('repeatable read') : reading;
  const stored = await consistent.execute(async (db) => ({
    thread: await getThread(db, ref),
    submissions: await selectSubmissions(db, ref).execute(),
    records: await readRecords(db, ref),
  }));
  const events = stored.records.map((record) => {
    try {
      return decodeRecord(record);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      return { type: 'unreadable', offset: record.offset } as unknown as ThreadEvent; // Its hash will not match.
    }
  });
  return { ...stored, events };
}

async function threadsToCheck(
  { db }: Store,
  { tenant, threadId, submissionId }: VerifyOptions,
): Promise<ThreadRef[]> {
  if (submissionId !== undefined)
    return [await getSubmission(db, { tenant: tenant ?? 'default', runId: submissionId })];
  if (threadId !== undefined) return [{ tenant: tenant ?? 'default', threadId }];
  const all = db.selectFrom('threads').select(['tenant', 'id as threadId']);
  return (tenant === undefined ? all : all.where('tenant', '=', tenant)).execute();
}

/** The one invariant checker. Given a Deployment, and not only its store, it checks Temporal's histories too. */
export async function verify(
  target: Backend | Deployment,
  options: VerifyOptions = {},
): Promise<Verification> {
  const { store } = target;
  const report: Verification = {
    threads: 0,
    submissions: 0,
    events: 0,
    histories: 0,
    historiesMissing: 0,
    violations: [],
  };
  for (const ref of await threadsToCheck(store, options)) {
    // Histories are read first: the log is never behind them.
    const results = new Map<string, ActivityResult[]>();
    if ('temporal' in target) {
      for (const { id } of await selectSubmissions(store.db, ref).where('epoch', 'is not', null).execute()) {
        if (id !== (options.submissionId ?? id)) continue;
        const histories = options.history ? [options.history] : await fetchHistories(target, id);
        report[histories.length > 0 ? 'histories' : 'historiesMissing']++;
        results.set(id, await activityResults(target, histories));
      }
    }
    const snapshot = await snapshotOf(store, ref);
    report.threads++;
    report.submissions += snapshot.submissions.length;
    report.events += snapshot.events.length;
    report.violations.push(...checkThread(snapshot));
    for (const submission of snapshot.submissions)
      for (const message of checkHistory(snapshot, submission, results.get(submission.id) ?? []))
        report.violations.push({ invariant: 'history', threadId: ref.threadId, message });
  }
  return report;
}
