import { firstKept } from '../trace/trace.js';
import { inOrderFor, isOpen, type Entry } from './entries.js';

export interface Cut {
  type: 'compaction' | 'rollover';
  runId: string | null;
  keptFromStream: string;
  keptFromSeq: number;
  readThrough: number | null;
}

/**
 * Divides the entries at a summary's or a rollover's first kept one. Of those before it, `pinned` stay: open
 * batches, and the input of each Run that has yet to end. No summary stands for steering after a rollover,
 * so a rollover pins that too.
 */
export function splitAtKept(entries: readonly Entry[], cut: Cut) {
  const { type, runId, readThrough } = cut;
  const ordered = inOrderFor(entries, runId);
  const head = ordered.slice(0, firstKept(cut, ordered));
  const awaitsInput = new Set([runId, ...ordered.filter(isOpen).map((entry) => entry.runId)]);
  const pinned = head.filter((entry) => {
    if (entry.offset > (readThrough ?? Infinity)) return true;
    if (entry.kind !== 'input') return isOpen(entry);
    return type === 'rollover' ? awaitsInput.has(entry.runId) : awaitsInput.delete(entry.runId);
  });
  return { head, pinned, kept: ordered.slice(head.length) };
}
