import { NO_MEMORY, type MemoryState } from '../../shared/conversation/withdrawal.js';
import { digestOf } from '../../shared/hash.js';
import { stringsIn, type Json } from '../../shared/json.js';
import type { EventDraft, UsedDocument } from '../../shared/trace/events.js';
import type { ToolHost } from '../../activities/host.js';
import type { Database } from '../../store/database/tables.js';
import { selectThread } from '../../store/log/thread-log.js';
import { logReader } from '../../store/threads/log-reader.js';
import { readThreadState } from '../../store/threads/thread-state.js';
import { contentOf, findDocument } from './documents.js';
import { textOf, type Content } from './entries.js';
import { recalledElements } from './recalled-elements.js';
import { linesLost, repeatedIn, repeatsOf, sentencesOf, type Gone } from './repeats.js';
import { isInOwnStore } from './access.js';
import { readAgain } from './read-again.js';

const IDS_PER_QUERY = 500;

/** What has become of a document since it was read. */
interface Changed {
  revision: number;
  /** Empty if it was withdrawn. */
  text: string;
  lastRemoval: Content['lastRemoval'];
}

/** Of `used`, those whose document is no longer at that revision. Only their text is read. */
async function changedSince<Used extends UsedDocument>(
  db: Database,
  tenant: string,
  all: readonly Used[],
): Promise<[Used, Changed][]> {
  const used = all.filter((each) => !isInOwnStore(each));
  const keyOf = ({ namespace, id }: Omit<UsedDocument, 'revision'>) => `${namespace}/${id}`;
  const revisions = new Map<string, number>();
  for (let from = 0; from < used.length; from += IDS_PER_QUERY) {
    const some = used.slice(from, from + IDS_PER_QUERY);
    const rows = await db
      .selectFrom('memoryDocuments')
      .select(['namespace', 'id', 'revision'])
      .where('tenant', '=', tenant)
      .where('namespace', 'in', [...new Set(some.map(({ namespace }) => namespace))])
      .where('id', 'in', [...new Set(some.map(({ id }) => id))])
      .execute();
    for (const row of rows) revisions.set(keyOf(row), row.revision);
  }

  const documents = new Map<string, Changed>();
  const changed: [Used, Changed][] = [];
  for (const each of used) {
    const key = keyOf(each);
    if (revisions.get(key) === each.revision) continue;
    if (!documents.has(key)) {
      const row = await findDocument(db, { tenant, namespace: each.namespace }, each.id);
      const content = contentOf(row);
      const { lastRemoval } = content;
      documents.set(key, { revision: row?.revision ?? 0, text: textOf(content), lastRemoval });
    }
    changed.push([each, documents.get(key)!]);
  }
  return changed;
}

/** What the Thread took from Memory that has since been withdrawn, forgotten, suppressed or corrected. */
async function newlyGone(
  host: ToolHost,
  pending: readonly string[],
  heard: MemoryState['heard'],
  atInput: boolean,
): Promise<Gone> {
  const { backend, context, thread } = host;
  const { tenant, threadId } = context;
  const recalled = await recalledElements(host, context, thread.conversation, pending);
  // Another system is asked once for each input, and not on every Turn.
  const inOwnStores = atInput ? await readAgain(host, recalled) : [];
  const elements = [...(await changedSince(backend.store.db, tenant, recalled)), ...inOwnStores].filter(
    ([{ text = '' }, now]) => now.text.trim() === '' || linesLost([text], now.text).length > 0,
  );
  // A Thread that rewrites its own notes has withdrawn nothing.
  const own = new Set<string | undefined>([threadId, ...thread.conversation.memory.forkedFrom]);
  const lostLines = ([{ revision }, { text, lastRemoval }]: [UsedDocument, Changed]) =>
    text.trim() === '' ||
    (lastRemoval !== undefined && lastRemoval.revision > revision && !own.has(lastRemoval.threadId));
  const uses = (await changedSince(backend.store.db, tenant, thread.conversation.memory.used)).filter(
    lostLines,
  );
  const messages = (await changedSince(backend.store.db, tenant, heard)).filter(lostLines);
  return {
    elements: elements.map(([{ elementId }]) => elementId),
    callIds: [...new Set(uses.map(([{ callId }]) => callId))],
    messages: messages.map(([{ offset }]) => offset),
    held: [...new Set([...elements, ...uses, ...messages].map(([, { text }]) => text))].join('\n'),
  };
}

/**
 * Before each Turn, takes withdrawn Memory out of the conversation with an event, so that earlier prompts still
 * rebuild.
 */
export async function withdrawRecalled(host: ToolHost): Promise<EventDraft[]> {
  const { backend, context, thread } = host;
  const { entries, memory } = thread.conversation;
  // Providers refuse edits to the replies since the last input, so the model's own words are withdrawn at the next
  // input.
  const latest = entries.findLast(
    ({ kind, runId }) => runId === context.submissionId && /input|turn/.test(kind),
  );
  const atInput = latest?.kind === 'input';
  const { pending } = atInput ? memory : NO_MEMORY;
  // A Run keeps its own input, without which it has no task.
  const heard = atInput ? memory.heard.filter(({ runId }) => runId !== context.submissionId) : [];
  const gone = await newlyGone(host, pending.elements, heard, atInput);
  const elements = [...new Set([...gone.elements, ...pending.elements])];
  const callIds = [...gone.callIds, ...pending.callIds];
  if (elements.length + callIds.length + gone.messages.length === 0) return [];

  const log = logReader(backend.store.db, context);
  const repeats = atInput
    ? await repeatsOf({ ...gone, elements, callIds }, log, thread.offset, context.submissionId)
    : {};
  return [{ type: 'withdrawn', origin: 'memory', elementIds: elements, callIds, ...repeats }];
}

function distinct(documents: readonly UsedDocument[]): UsedDocument[] {
  const bare = documents.map(({ namespace, id, revision }) => ({ namespace, id, revision }));
  return [...new Map(bare.map((each) => [digestOf(each), each])).values()];
}

export async function recalledBy(host: ToolHost, threadId: string, said?: Json): Promise<UsedDocument[]> {
  const { store } = host.backend;
  const other = { tenant: host.context.tenant, threadId };
  if (!(await selectThread(store.db, other).executeTakeFirst())) return [];
  const { conversation } = await readThreadState(store, other);
  const recalled = await recalledElements(host, other, conversation);
  if (said !== undefined) {
    if (recalled.length === 0) return [];
    const isRepeated = repeatedIn(stringsIn(said).join('\n'));
    return distinct(recalled.filter(({ text = '' }) => sentencesOf(text.split('\n')).some(isRepeated)));
  }
  // A Subagent's answer may repeat any Memory that it was shown, cited or not.
  const used = distinct([...conversation.memory.used, ...conversation.memory.heard, ...recalled]);
  // The Subagent answered after its own edits, such as to its notes, so those edits withdraw nothing from its answer.
  for (const [document, now] of await changedSince(store.db, other.tenant, used))
    if (now.lastRemoval?.threadId === threadId) document.revision = now.revision;
  return distinct(used);
}
