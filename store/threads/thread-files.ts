import { WHOLE_SIGHT, type Sight } from '../../shared/access/sight.js';
import { invalidField } from '../../shared/errors.js';
import type { FileRef, NamedFile } from '../../shared/files/file.js';
import { now, type Caller, newId } from '../../shared/identity.js';
import { isInnerCall } from '../../shared/runs/inner-call.js';
import { builtIn } from '../../shared/trace/events.js';
import type { Database } from '../database/tables.js';
import type { Transaction } from '../store.js';
import type { LockedThread } from './locked-thread.js';
import { contains } from './search-texts.js';
import { type ThreadRef, selectRecords, eventsIn, inThread } from '../log/thread-log.js';
import {
  lockFiles,
  readContent,
  release,
  selectFiles,
  threadHolder,
  uploadHolder,
  innerHolder,
  staffHolder,
  type FileRow,
  CHUNK_BYTES,
  writeChunk,
  findFile,
} from '../files/contents.js';
import type { FileContents } from '../../shared/files/result-files.js';
import { isStaffStream } from '../../shared/audience.js';

type Seen = Pick<Sight, 'isWhole' | 'shows'>;

const BY_ANYONE: Seen = { isWhole: false, shows: () => false };

function selectHeld(db: Database, { tenant, threadId }: ThreadRef, { isWhole, shows }: Seen) {
  const holders = [threadHolder(threadId)];
  if (shows({ audience: 'staff' })) holders.push(staffHolder(threadId));
  if (isWhole) holders.push(innerHolder(threadId));
  return selectFiles(db, tenant).where('holder', 'in', holders);
}

/** The holder of a call's result files, or, if `callId` is null, of an input's files. */
function holderFor({ threadId }: ThreadRef, { callId, stream }: { callId: string | null; stream: string }) {
  if (isInnerCall(callId ?? '')) return innerHolder(threadId);
  return isStaffStream(stream) ? staffHolder(threadId) : threadHolder(threadId);
}

/** Without what holds only for the input or the result that had it. */
const storedRef = (file: FileRef) =>
  JSON.stringify({ ...file, shownBytes: undefined, handBack: undefined, readWith: undefined });

export const fileOf = (row: FileRow): FileRef => JSON.parse(row.ref!) as FileRef;

export const findThreadFile = (
  db: Database,
  thread: ThreadRef,
  id: string,
  sight: Seen,
): Promise<FileRow | undefined> =>
  selectHeld(db, thread, sight).where('id', '=', id).orderBy('holder', 'desc').executeTakeFirst();

/** Null if the Thread does not hold it. */
export async function readThreadFile(db: Database, thread: ThreadRef, id: string): Promise<Buffer | null> {
  const row = await findThreadFile(db, thread, id, WHOLE_SIGHT);
  return row ? readContent(db, row) : null;
}

const noSuchUpload = (index: number) =>
  invalidField(`files.${index}`, 'You have no upload with this id, or it has expired. Upload it again');

/** The files that a Submission names. An id grants nothing: each must be the caller's upload, or the Thread's. */
export async function findNamedFiles(
  db: Database,
  request: Caller & ThreadRef & { namedFiles?: NamedFile[] },
): Promise<FileRef[] | undefined> {
  if (!request.namedFiles) return undefined;
  const uploads = selectFiles(db, request.tenant)
    .where('holder', '=', uploadHolder(request.principal.id))
    .where('expiresAt', '>', now());
  const files: FileRef[] = [];
  for (const [index, { id, name }] of request.namedFiles.entries()) {
    const uploaded = await uploads.where('id', '=', id).executeTakeFirst();
    const row = uploaded ?? (await findThreadFile(db, request, id, BY_ANYONE));
    if (!row) throw noSuchUpload(index);
    const file = fileOf(row);
    files.push({ ...file, name: name ?? file.name });
  }
  return files;
}

/** Makes a locked Thread a holder of stored files. Returns those whose bytes have gone. */
async function holdFiles(
  tx: Transaction,
  { tenant, holder }: Pick<FileRow, 'tenant' | 'holder'>,
  files: FileRef[],
): Promise<FileRef[]> {
  const ids = files.map(({ id }) => id);
  await lockFiles(tx, tenant, ids);
  const gone: FileRef[] = [];
  for (const file of files) {
    const stored = await findFile(tx.db, tenant, file.id);
    if (!stored) {
      gone.push(file);
      continue;
    }
    const ref = storedRef(file);
    await tx.db
      .insertInto('files')
      .values({ ...stored, holder, ref, expiresAt: null })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
  return gone;
}

/** For admission. An upload may have expired since it was found. */
export async function holdUploads(thread: LockedThread, files: FileRef[]): Promise<void> {
  const { tenant, threadId } = thread.ref;
  const [gone] = await holdFiles(thread, { tenant, holder: threadHolder(threadId) }, files);
  if (gone) throw noSuchUpload(files.indexOf(gone));
}

/** Keeps a result's files in the transaction that records it. Bytes that the tenant has are not written again. */
export async function keepResultFiles(
  thread: LockedThread,
  { files, contents, ...site }: { callId: string; stream: string; files: FileRef[]; contents?: FileContents },
) {
  const { tenant } = thread.ref;
  const holder = holderFor(thread.ref, site);
  const missing = await holdFiles(thread, { tenant, holder }, files);
  for (const file of new Map(missing.map((each) => [each.id, each])).values()) {
    const bytes = contents?.get(file.id);
    if (!bytes) continue;
    const row = {
      tenant,
      holder,
      id: file.id,
      contentId: newId('res'),
      size: file.size,
      ref: storedRef(file),
      expiresAt: null,
    };
    await thread.db.insertInto('files').values(row).execute();
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES)
      await writeChunk(thread.db, row, start / CHUNK_BYTES, bytes.subarray(start, start + CHUNK_BYTES));
  }
}

const selectWithFiles = (db: Database, thread: ThreadRef) =>
  selectRecords(db, thread).where((eb) => contains(eb.ref('body'), '"files":[{'));

/** The inputs that brought files, within a stretch of the log. */
export async function inputsWithFiles(
  db: Database,
  { tenant, threadId }: ThreadRef,
  { after, through }: { after: number; through: number },
) {
  const records = selectWithFiles(db, { tenant, threadId })
    .where('offset', '>', after)
    .where('offset', '<=', through)
    .orderBy('offset');
  return (await eventsIn(records)).map(builtIn).filter((event) => event.type === 'input');
}

/** A fork holds the files that its part of the log names, and no later ones. */
export async function holdLoggedFiles(tx: Transaction, fork: ThreadRef): Promise<void> {
  const held = (await eventsIn(selectWithFiles(tx.db, fork)))
    .map(builtIn)
    .flatMap((event) =>
      event.type === 'input' || event.type === 'effect_result'
        ? [{ holder: holderFor(fork, event), files: event.files ?? [] }]
        : [],
    );
  const { tenant } = fork;
  // All at once, so that the locks are taken in order.
  await lockFiles(
    tx,
    tenant,
    held.flatMap(({ files }) => files.map(({ id }) => id)),
  );
  for (const { holder, files } of held) await holdFiles(tx, { tenant, holder }, files);
}

/** Also drops the uploads that the files came from, which would keep their bytes for up to a day. */
export async function eraseFiles(tx: Transaction, thread: ThreadRef): Promise<void> {
  const { db } = tx;
  const held = await selectHeld(db, thread, WHOLE_SIGHT).execute();
  if (held.length === 0) return;
  const ids = held.map(({ id }) => id);
  await lockFiles(tx, thread.tenant, ids);
  const submitters = await db
    .selectFrom('submissions')
    .select('principalId')
    .distinct()
    .where(inThread(thread))
    .execute();
  const uploaders = submitters.map(({ principalId }) => uploadHolder(principalId));
  for (const row of held) {
    for (const holder of [...uploaders, row.holder]) await release(db, { ...row, holder });
  }
}

/** A Thread's files as records of an export, read one at a time. */
export async function* exportFiles(db: Database, thread: ThreadRef, sight: Seen) {
  const rows = await selectHeld(db, thread, sight).orderBy('id').orderBy('holder').execute();
  for (const row of new Map(rows.map((each) => [each.id, each])).values()) {
    const data = (await readContent(db, row)).toString('base64');
    yield { record: 'file', threadId: thread.threadId, ...fileOf(row), data };
  }
}
