import { requireControl } from '../../shared/access/roles.js';
import type { Registry } from '../../shared/config/registry.js';
import { kindOf, type FileRef } from '../../shared/files/file.js';
import { decodeText } from '../../shared/files/text-file.js';
import { BlockedInput } from '../../shared/guards/guard-input.js';
import { digestOf } from '../../shared/hash.js';
import { newId } from '../../shared/identity.js';
import { guardedDigest } from '../../shared/submissions/guard-request.js';
import {
  findAgent,
  prepareAdmission,
  refuseBlank,
  type Admission,
  type identify,
} from '../../shared/submissions/submission.js';
import { ROOT, type EventOf } from '../../shared/trace/events.js';
import { findFile, readContent } from '../files/contents.js';
import { expireUploadsSoon, upload } from '../files/uploads.js';
import { decodeRecord, insertThread, readBatch } from '../log/thread-log.js';
import type { Store } from '../store.js';
import { LockedThread } from '../threads/locked-thread.js';
import { fileOf, findNamedFiles } from '../threads/thread-files.js';
import { keepForSearch } from '../threads/search-texts.js';

type Request = ReturnType<typeof identify>;

/** Records that a guard blocked something, without any of what it blocked. It is no part of the conversation. */
export async function appendBlocked(
  thread: LockedThread,
  blocked: Pick<EventOf<'input_blocked'>, 'principalId' | 'reason' | 'requestId' | 'audience'>,
  batchId = newId('blocked'),
): Promise<void> {
  const stream = `${ROOT}/guard@${await thread.lastSeq(ROOT)}`;
  await thread.append(batchId, { type: 'input_blocked', stream, origin: 'guard', ...blocked });
}

/** The same for each retry of a request, so that its block is found again. */
const blockIdOf = (request: Request): string | undefined =>
  request.idempotencyKey === null
    ? undefined
    : `blocked/${digestOf([request.principal.id, request.idempotencyKey, guardedDigest(request)])}`;

/** A retry may upload its files again, and no guard reads a retry. Text that was not `kept` the first time goes again. */
export async function dropRepeatedUploads(store: Store, request: Request, kept: FileRef[] = []) {
  const dropped: string[] = [];
  for (const { id } of request.namedFiles ?? []) {
    if (kept.some((file) => file.id === id)) continue;
    const row = await findFile(store.db, request.tenant, id);
    if (row?.ref && kindOf(fileOf(row)) === 'text') dropped.push(id);
  }
  await expireUploadsSoon(store, request, dropped);
}

async function refuseIfBlockedBefore(store: Store, request: Request): Promise<void> {
  const { tenant, threadId } = request;
  const batchId = blockIdOf(request);
  const [record] = batchId ? (await readBatch(store.db, { tenant, threadId, batchId })).rows : [];
  if (!record) return;
  await dropRepeatedUploads(store, request);
  throw new BlockedInput((decodeRecord(record) as EventOf<'input_blocked'>).reason);
}

function recordBlock(store: Store, request: Request, { reason }: BlockedInput): Promise<void> {
  const { tenant, threadId, agentId, principal } = request;
  return store.write('block_input', async (tx) => {
    await insertThread(tx.db, { tenant, id: threadId, agentId, ownerId: principal.id });
    await LockedThread.hold(tx, { tenant, threadId }, async (thread) => {
      requireControl(request, thread.row);
      if (thread.row.lastOffset === 0) {
        await thread.append('opened', { type: 'opened', agent: agentId });
        await keepForSearch(thread, ''); // So that its id can be found.
      }
      await appendBlocked(thread, { principalId: principal.id, reason }, blockIdOf(request));
    });
  });
}

async function textFilesOf({ db }: Store, tenant: string, files: FileRef[] = []) {
  const texts = new Map<string, string>();
  for (const { id } of files.filter((file) => kindOf(file) === 'text')) {
    const row = await findFile(db, tenant, id);
    if (row) texts.set(id, decodeText(await readContent(db, row)) ?? '');
  }
  return texts;
}

/** A caller's request as an Admission, with its files, once its agent's input guard has let it through. */
export async function admissionFrom(store: Store, registry: Registry, request: Request): Promise<Admission> {
  const agent = findAgent(registry, request.agentId);
  refuseBlank(request.input, request.namedFiles ?? request.attachments);
  if (agent.guards.input) await refuseIfBlockedBefore(store, request);
  const files = await findNamedFiles(store.db, request);
  if (!agent.guards.input) return prepareAdmission(registry, { ...request, files }, agent);

  const texts = await textFilesOf(store, request.tenant, files);
  async function checkTextFile(file: FileRef, check: (text: string) => Promise<string>) {
    const text = texts.get(file.id);
    const guarded = text && (await check(text));
    if (guarded === undefined || guarded === text) return file;
    await expireUploadsSoon(store, request, [file.id]);
    return upload(store, request, [Buffer.from(guarded)]);
  }
  try {
    return await prepareAdmission(registry, { ...request, files }, agent, checkTextFile);
  } catch (error) {
    if (!(error instanceof BlockedInput)) throw error;
    await expireUploadsSoon(store, request, [...texts.keys()]);
    await recordBlock(store, request, error);
    throw error;
  }
}
