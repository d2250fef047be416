// What a child or a worker handed back goes on to its parent's caller.
import { isForStaff } from '../../shared/audience.js';
import type { FileRef } from '../../shared/files/file.js';
import type { FileContents } from '../../shared/files/result-files.js';
import type { Provenance } from '../../shared/trace/events.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { selectSubmissionsOf, settlementOf } from '../../store/submissions/ledger.js';
import { readThreadFile } from '../../store/threads/thread-files.js';
import type { Attempt } from '../attempt/attempt.js';
import { guardHandedBack } from './guard-handed-back.js';

/** Only a guard needs the bytes, which the tenant has. */
export async function filesOf(
  { agent, db }: Attempt,
  child: SubmissionRow,
  settlement: Settlement | undefined,
): Promise<{ files?: FileRef[]; contents?: FileContents }> {
  const files = (settlement?.files ?? [])
    .filter((file) => !isForStaff(file))
    .map((file) => ({ ...file, handBack: true as const }));
  if (files.length === 0) return {};
  const contents = new Map<string, Buffer>();
  for (const { id } of agent.guards.result || agent.guards.output ? files : []) {
    const bytes = await readThreadFile(db, child, id);
    if (bytes) contents.set(id, bytes);
  }
  return { files, contents };
}

/** The files of a Worker Report, guarded. A report that is mapped, or that is for staff, brings none. */
export async function reportedFiles(attempt: Attempt, from: Provenance | undefined) {
  if (from?.kind !== 'report' || !from.framework || !from.submissionId || isForStaff(from)) return undefined;
  const worker = await selectSubmissionsOf(attempt.db, attempt.ref.tenant)
    .where('id', '=', from.submissionId)
    .executeTakeFirst();
  const handed = worker && (await filesOf(attempt, worker, settlementOf(worker)));
  return handed?.files && guardHandedBack(attempt, handed);
}
