import { now } from '../../shared/identity.js';
import { quoteOf } from '../../shared/passages/split.js';
import { preview } from '../../shared/text.js';
import { defineReference, defineSource } from '../../shared/trace/element-types.js';
import type { MemoryAccess } from './access.js';
import { isMadeId } from './documents.js';
import { documentElementId, passageElementId } from './recalled-elements.js';
import type { Attribution, MemoryHit } from './schemas.js';

const Document = defineReference({ type: 'memory_document' });
export const Passage = defineSource({ type: 'memory' });

const inQuotes = (text: string) => JSON.stringify(preview(text, 300));

/** A person's id stays out of prompts. */
function describeWriter({ source, agentId, threadId }: Attribution): string {
  if (source) return `remembered from ${inQuotes(source.id)}`;
  if (threadId === undefined) return 'written by a person or by the application';
  return agentId === undefined
    ? 'from a conversation'
    : `from a conversation with the agent ${inQuotes(agentId)}`;
}

const listed = (facts: (string | undefined)[]) => facts.filter(Boolean).join(', ');

/**
 * A hit as a document and a Source. Each names its namespace, so that any Thread that it reaches can tell when it is
 * withdrawn. For the application's own store that takes a `read`, so they also say who had read it.
 */
export function elementsOf({ memory, namespace, caller }: MemoryAccess, hit: MemoryHit) {
  const { name, store } = memory;
  const { documentId, revision, by, metadata, url, section } = hit;
  const ref = documentElementId(name, hit);
  const title = hit.title ?? (isMadeId(documentId) ? undefined : preview(documentId, 300));
  const shownRevision = store ? hit.storeRevision : `${revision}`;
  const document = {
    ...Document.create({ id: ref, properties: { memory: name, documentId, revision, metadata } }),
    shown: listed([
      `${title === undefined ? 'A note' : inQuotes(title)} in the memory "${name}"`,
      url,
      shownRevision && `revision ${preview(shownRevision)}`,
    ]),
  };

  const latest = by.toSorted((a, b) => a.at.localeCompare(b.at)).at(-1);
  const at = latest?.at ?? hit.updatedAt;
  const about = listed([
    section && `under ${inQuotes(section)}`,
    latest && describeWriter(latest),
    at && `as of ${at.slice(0, 10)}`,
  ]);
  const text = quoteOf(hit);
  const origin = { title, url, section, readAt: now() };
  const passage = {
    ...Passage.create({ id: passageElementId(name, hit), ref, text, origin, properties: latest ?? {} }),
    shown: about === '' ? text : `${text}\n(${about})`,
  };

  const { principal, agentId, threadId } = caller;
  const readBy = store && { readBy: { principalId: principal.id, agentId, threadId } };
  return [document, passage].map((element) => ({ ...element, namespace, ...readBy }));
}
