import { describeFile } from '../../shared/files/describe-file.js';
import { cleanName, kindOf, type FileRef } from '../../shared/files/file.js';
import type { FileContents } from '../../shared/files/result-files.js';
import { decodeText } from '../../shared/files/text-file.js';
import { askOutputGuard } from '../attempt/ask-output-guard.js';
import type { Attempt } from '../attempt/attempt.js';

type Checked = { file: FileRef; bytes: Buffer | undefined } | { refusal: string };

/** The refusal does not name the file, since customers may read it, and the name may be what was blocked. */
async function check(attempt: Attempt, file: FileRef, bytes: Buffer | undefined): Promise<Checked> {
  const written = bytes && kindOf(file) === 'text' ? decodeText(bytes) : null;
  const named = await askOutputGuard(attempt, file.name, 'file_name');
  const read = named?.ok && written ? await askOutputGuard(attempt, written, 'file') : undefined;
  for (const ruling of [named, read]) {
    if (ruling?.ok !== false) continue;
    const { decision, reason } = ruling.guard;
    return {
      refusal: `A file was not handed back: ${decision === 'blocked' ? reason : 'it could not be checked'}`,
    };
  }
  const name = named?.ok ? (cleanName(named.value as string) ?? 'file') : file.name;
  // An unchanged file keeps its encoding and its line ends.
  if (!read?.ok || read.value === written) return { file: { ...file, name }, bytes };
  const changed = Buffer.from(read.value as string);
  return { file: { ...describeFile(changed, name), handBack: true }, bytes: changed };
}

/**
 * Files as the agent's output guard lets them through, and a line for the model on each that it stopped. A file that is
 * handed back is part of the answer, whether the model, a tool or another agent made it.
 */
export async function guardHandedBack(
  attempt: Attempt,
  { files = [], contents }: { files?: FileRef[]; contents?: FileContents },
) {
  const kept = { files: [] as FileRef[], contents: new Map<string, Buffer>(), refusals: [] as string[] };
  for (const file of files) {
    const bytes = contents?.get(file.id);
    const checked = file.handBack ? await check(attempt, file, bytes) : { file, bytes };
    if ('refusal' in checked) {
      kept.refusals.push(checked.refusal);
      continue;
    }
    kept.files.push(checked.file);
    if (checked.bytes) kept.contents.set(checked.file.id, checked.bytes);
  }
  return kept;
}
