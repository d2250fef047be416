import { sql, type SelectQueryBuilder } from 'kysely';
import type { Sight } from '../../shared/access/sight.js';
import { PerdureError } from '../../shared/errors.js';
import { now, type Principal } from '../../shared/identity.js';
import { storedJson, type Json } from '../../shared/json.js';
import { linkIn } from '../../shared/subagents/parent-link.js';
import { threadView } from '../../store/access/thread-access.js';
import { inPieces } from '../../store/database/pieces.js';
import type { Database, SubmissionRow, Tables, ThreadRow } from '../../store/database/tables.js';
import { decodeRecord, getThread, refOf, selectEvents, type ThreadRef } from '../../store/log/thread-log.js';
import { messageViews, selectShownMessages, type MessageDraft } from '../../store/messages/messages.js';
import { requestView, selectRequests } from '../../store/requests/request-rows.js';
import { listChildren } from '../../store/subagents/list-children.js';
import { readInput, selectSubmissions } from '../../store/submissions/ledger.js';
import { viewOf } from '../../store/submissions/view.js';
import { exportFiles } from '../../store/threads/thread-files.js';

const FORMAT = 1;
const ROWS_PER_READ = 50;

/** Reads a query's rows a few at a time, in the order of `key`, which is unique among them. */
async function* paged<Table extends keyof Tables, Row>(
  query: SelectQueryBuilder<Tables, Table, Row>,
  key: keyof Row & string,
  large: keyof Row & string,
) {
  const first = query.clearOrderBy().orderBy(sql.ref(key)).limit(ROWS_PER_READ);
  let page = first;
  for (;;) {
    let last: Row | undefined;
    for await (const rows of inPieces(page, { key, large })) {
      yield* rows;
      last = rows.at(-1) ?? last;
    }
    if (!last) return;
    page = first.where(sql.ref(key), '>', last[key]);
  }
}

async function shownInput(db: Database, row: SubmissionRow, sight: Sight) {
  const stored = await readInput(db, row);
  if (!sight.shows(stored.from ?? {})) return { input: null };
  return stored.from?.kind === 'report' ? { ...stored, input: sight.report(stored.input) } : stored;
}

async function* ledgerOf(db: Database, thread: ThreadRow, sight: Sight) {
  const ref = refOf(thread);
  const submissions = selectSubmissions(db, ref).where('position', '<=', thread.lastPosition);
  for await (const row of paged(submissions, 'position', 'settlement')) {
    yield {
      record: 'submission',
      ...sight.submission(viewOf(row, thread.laneHolder)),
      principalId: row.principalId,
      // Instructions and visible tools may depend on its roles and claims, so a replay needs them.
      ...(sight.isWhole && { principal: storedJson<Principal>(row.principal) }),
      ...(await shownInput(db, row, sight)),
    };
  }
  const requests = selectRequests(db, ref.tenant).where((eb) =>
    eb.and({ rootId: thread.rootId, threadId: thread.id }),
  );
  for await (const row of paged(requests, 'id', 'detail'))
    if (sight.shows(row)) yield { record: 'request', ...sight.request(requestView(row)) };
  for await (const row of paged(selectShownMessages(db, ref, sight), 'position', 'draft')) {
    const [view] = await messageViews(db, ref.tenant, [row]);
    const { payload } = JSON.parse(row.draft) as MessageDraft;
    yield {
      record: 'message',
      ...view,
      payload: row.kind === 'report' ? sight.report(payload as Json) : payload,
    };
  }
}

async function* logOf(db: Database, thread: ThreadRow, sight: Sight) {
  const ref = refOf(thread);
  const records = selectEvents(db, ref).selectAll().where('offset', '<=', thread.lastOffset);
  const shownBlobs = new Set<string | undefined>();
  for await (const row of paged(records, 'offset', 'body')) {
    const event = sight.event(decodeRecord(row));
    if ('blobId' in event) shownBlobs.add(event.blobId);
    // A hash would let its reader test guesses at what is withheld.
    yield { record: 'event', threadId: thread.id, ...(sight.isWhole && { hash: row.hash }), event };
  }
  const blobs = db
    .selectFrom('blobs')
    .select(['id', 'body'])
    .where((eb) => eb.and(ref));
  for await (const { id, body } of paged(blobs, 'id', 'body'))
    if (sight.isWhole || shownBlobs.has(id))
      yield { record: 'blob', threadId: thread.id, id, text: JSON.parse(body) as string };
}

async function* recordsOf(db: Database, { tenant, threadId }: ThreadRef, sight: Sight) {
  const { createdAt } = await getThread(db, { tenant, threadId });
  yield {
    record: 'export',
    format: FORMAT,
    tenant,
    threadId,
    exportedAt: now(),
    ...(!sight.isWhole && { withheld: true }),
  };
  const descendants = (await listChildren(db, { tenant, threadId })).filter(sight.shows);
  for (const id of [threadId, ...descendants.map((child) => child.threadId)]) {
    const thread = await getThread(db, { tenant, threadId: id });
    yield { record: 'thread', ...(await threadView(db, thread)), parent: linkIn(thread.parent) };
    yield* ledgerOf(db, thread, sight);
    yield* logOf(db, thread, sight);
    yield* exportFiles(db, refOf(thread), sight);
  }
  if ((await getThread(db, { tenant, threadId })).createdAt !== createdAt)
    throw new PerdureError('conflict', 'The Thread was erased during its export');
  yield { record: 'end' };
}

/** A Thread and its descendants as JSON Lines, read as they are consumed. Only a whole export has an `end`. */
export async function* exportThread(db: Database, ref: ThreadRef, sight: Sight): AsyncGenerator<string> {
  for await (const record of recordsOf(db, ref, sight)) yield `${JSON.stringify(record)}\n`;
}
