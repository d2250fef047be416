import type { Sight } from '../../shared/access/sight.js';
import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';
import type { FileRef } from '../../shared/files/file.js';
import type { RouteCall } from '../../api/http/route.js';
import type { ThreadRef } from '../../store/log/thread-log.js';
import { selectSubmissions, selectSubmissionsOf } from '../../store/submissions/ledger.js';
import { readUnsettled } from '../../store/submissions/unsettled.js';
import { IMPORTED_ID } from '../import/index.js';

/** A chat, as one HTTP request sees it. The caller's access has been checked. */
export interface Chat extends RouteCall {
  sight: Sight;
  agent: ResolvedAgent;
  thread: ThreadRef;
  /** The URL under which the Thread's files are downloaded. */
  filesUrl: string;
}

/** The Runs that are under way or queued, oldest first. */
export const unsettledIn = async ({ store, thread }: Chat) =>
  (await readUnsettled(store.db, thread)).filter(({ hostId }) => hostId === null);

/** Files as parts of a UI message. */
export const chatParts = ({ filesUrl }: Chat, files: FileRef[] = []) =>
  files.map(({ id, name, mediaType }) => ({
    type: 'file' as const,
    mediaType,
    filename: name,
    url: `${filesUrl}/${id}`,
  }));

/** The SDK's chunk has no field for a file's name, so that goes in its metadata. */
export const fileChunks = (chat: Chat, files: FileRef[] | undefined, about: { handedBack: boolean }) =>
  chatParts(chat, files).map(({ filename, ...chunk }) => ({
    ...chunk,
    providerMetadata: { perdure: { filename, ...about } },
  }));

const CHAT_KEY = /^chat(?:@\d+)?:(.*)$/s;

/** A message's id is kept in its Submission's idempotency key. Each edit of it is told apart by the log's length. */
export const keyFor = (messageId: string, editedAt?: number): string =>
  `chat${editedAt === undefined ? '' : `@${editedAt}`}:${messageId}`;

export const answerId = (runId: string): string => `${runId}.answer`;

const IDS_PER_READ = 100;

/**
 * Gives the id of a Submission's message: the client's own, or for work from elsewhere the Submission's. It reads
 * ahead, for a caller that asks in order.
 */
export function messageIds({ store, thread }: Chat) {
  const submissions = selectSubmissions(store.db, thread).clearSelect();
  let keys = new Map<string, string | null>();
  return async (submissionId: string | null): Promise<string> => {
    if (submissionId === null) return '';
    if (submissionId.startsWith(IMPORTED_ID)) return submissionId.slice(IMPORTED_ID.length);
    if (!keys.has(submissionId)) {
      const from = selectSubmissionsOf(store.db, thread.tenant)
        .clearSelect()
        .select('position')
        .where('id', '=', submissionId);
      const rows = await submissions
        .select(['id', 'idempotencyKey'])
        .where('position', '>=', from)
        .limit(IDS_PER_READ)
        .execute();
      keys = new Map(rows.map(({ id, idempotencyKey }) => [id, idempotencyKey]));
    }
    return CHAT_KEY.exec(keys.get(submissionId) ?? '')?.[1] ?? submissionId;
  };
}
