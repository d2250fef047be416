import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { messageOf, notFound, PerdureError } from '../../shared/errors.js';
import { namesOf } from '../../shared/files/file-parts.js';
import type { SubmissionView } from '../../shared/submissions/submission.js';
import type { Store } from '../../store/store.js';
import { readThreadFile } from '../../store/threads/thread-files.js';
import { commandLine, type StoreOptions } from './options.js';
import { say } from './output.js';

/** A model chose the name, so a file that is there is never replaced: the new one gets a number. */
async function saveBeside(folder: string, fileName: string, bytes: Buffer): Promise<string> {
  await mkdir(folder, { recursive: true });
  const { name, ext } = parse(fileName);
  for (let copy = 1; ; copy++) {
    const path = join(folder, copy === 1 ? fileName : `${name}-${copy}${ext}`);
    try {
      await writeFile(path, bytes, { flag: 'wx' });
      return path;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
    const present = await readFile(path).catch(() => undefined);
    if (present?.equals(bytes)) return path;
  }
}

/** Saves what a Run handed back in the folder `out`. Without one, says how to get it. */
export async function saveFiles(
  { db }: Store,
  { settlement, submissionId, threadId }: SubmissionView,
  options: StoreOptions & { out?: string; quiet?: boolean },
): Promise<void> {
  const { tenant, out, quiet } = options;
  const files = settlement?.files;
  if (!files) return;
  const again = commandLine(['wait', submissionId, '--out', '.'], options);
  if (out === undefined) {
    if (!quiet) say(`Handed back ${namesOf(files)}. Save with \`${again}\`.`);
    return;
  }
  for (const { id, name } of files) {
    const bytes = await readThreadFile(db, { tenant, threadId }, id);
    if (!bytes) throw notFound('file', name);
    const path = await saveBeside(out, name, bytes).catch((cause: unknown) => {
      const message = `Cannot save ${name} in ${out}: ${messageOf(cause)}. It is kept: try \`${again}\``;
      throw new PerdureError('invalid_input', message, { cause });
    });
    if (!quiet) say(`Saved ${path}`);
  }
}
