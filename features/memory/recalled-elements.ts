import type { KnownElement } from '../../shared/citations/catalogue.js';
import { recallElements } from '../../shared/context/recall.js';
import type { Conversation } from '../../shared/conversation/conversation.js';
import type { UsedDocument } from '../../shared/trace/events.js';
import { userHook } from '../../activities/attempt/run-failure.js';
import type { ToolHost } from '../../activities/host.js';
import type { ThreadRef } from '../../store/log/thread-log.js';
import { logReader } from '../../store/threads/log-reader.js';
import { grantedAccess } from './access.js';
import type { MemoryHit } from './schemas.js';

/** The id holds the revision, so a citation names the very text that was read. */
export const documentElementId = (memory: string, { documentId, revision }: MemoryHit): string =>
  `memory:${memory}/${documentId}@${revision}`;

export const passageElementId = (memory: string, hit: MemoryHit): string =>
  `${documentElementId(memory, hit)}#${hit.start}-${hit.end}`;

/** What an element's id names, if it is of a Memory. A document has no `range`. */
export function namedByElement(elementId: string) {
  const [, memory, id, revision, start, end] =
    /^memory:([\w-]+)\/(.+)@(\d+)(?:#(\d+)-(\d+))?$/s.exec(elementId) ?? [];
  if (memory === undefined || id === undefined) return undefined;
  const range = start === undefined ? undefined : { start: Number(start), end: Number(end) };
  return { memory, id, revision: Number(revision), range };
}

/** Who read a document of the application's own store. */
export interface ReadBy {
  principalId: string;
  agentId?: string;
  threadId?: string;
}

/** An element that a Memory gave. A passage has `text`. */
export type RecalledElement = UsedDocument & { elementId: string; text?: string; readBy?: ReadBy };

/** Every Turn asks, and what the log says of an element never changes. */
const read = new WeakMap<KnownElement, RecalledElement>();

/** An element that does not say where it came from is looked for where the Run's caller would find it. */
async function callersNamespace({ backend, context }: ToolHost, name: string): Promise<string> {
  const memory = backend.registry.memories.get(name);
  const access = memory && (await userHook('memory `access`', () => grantedAccess(memory, context), true));
  return access?.namespace ?? '';
}

/** The documents and passages of Memories that a Thread has been shown, less those known to be withdrawn. */
export async function recalledElements(
  host: ToolHost,
  thread: ThreadRef,
  { elements }: Conversation,
  evenIfWithdrawn: readonly string[] = [],
): Promise<RecalledElement[]> {
  const known = elements.filter(
    ({ id, withdrawn }) => (!withdrawn || evenIfWithdrawn.includes(id)) && namedByElement(id),
  );
  const unread = known.filter((each) => !read.has(each));
  const whole = await recallElements(unread, logReader(host.backend.store.db, thread));
  for (const [index, { id: elementId, text, namespace: given, readBy }] of whole.entries()) {
    const { memory, id, revision } = namedByElement(elementId)!;
    // A caller chooses all of an attachment, and must not learn from it what another's memory holds.
    const isTrusted = typeof given === 'string' && !unread[index]!.attached;
    const namespace = isTrusted ? given : await callersNamespace(host, memory);
    read.set(unread[index]!, {
      elementId,
      namespace,
      id,
      revision,
      text,
      readBy: isTrusted ? (readBy as ReadBy | undefined) : undefined,
    });
  }
  return known.map((each) => read.get(each)!);
}
