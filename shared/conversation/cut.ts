import { inOrderFor, isOpen, type Entry } from './entries.js';

export interface Cut {
  type: 'compaction' | 'rollover';
  runId: string | null;
  keptFromSeq: number;
}

/**
 * Divides the entries at a summary's or a rollover's first kept one. Of those before it, `pinned` stay: open
 * batches, and the input of each Run that has yet to end. No summary stands for steering after a rollover,
 * so a rollover pins that too.
 */
export function splitAtKept(entries: readonly Entry[], { type, runId, keptFromSeq }: Cut) {
  const ordered = inOrderFor(entries, runId);
  const found = ordered.findIndex(({ seq }) => seq === keptFromSeq);
  const head = found < 0 ? ordered : ordered.slice(0, found);
  const awaitsInput = new Set([runId, ...ordered.filter(isOpen).map((entry) => entry.runId)]);
  const pinned = head.filter((entry) => {
    if (entry.kind !== 'input') return isOpen(entry);
    return type === 'rollover' ? awaitsInput.has(entry.runId) : awaitsInput.delete(entry.runId);
  });
  return { head, pinned, kept: ordered.slice(head.length) };
}
