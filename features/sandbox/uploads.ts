import { createHash } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { parse } from 'node:path';
import type { FileRef } from '../../shared/files/file.js';
import { ToolError, type ToolContext } from '../../shared/tools/tool.js';
import { inputsWithFiles, readThreadFile } from '../../store/threads/thread-files.js';
import type { SandboxFiles } from './files.js';
import { progressFileOf } from './workspaces.js';

export const UPLOADS = 'uploads';
/** File systems take 255 bytes, and a digest and an extension may follow. */
const MAX_STEM_BYTES = 200;

function pathFor(fileName: string, suffix = ''): string {
  const { name, ext } = parse(fileName);
  const [stem, extension] = ext.length > 11 ? [fileName, ''] : [name, ext];
  const start = new TextDecoder().decode(Buffer.from(stem).subarray(0, MAX_STEM_BYTES), { stream: true });
  return `${UPLOADS}/${start}${suffix}${extension}`;
}

/** The latest upload has the name, or a corrected file would go unread. What had the name moves aside. */
async function place(files: SandboxFiles, { name }: FileRef, bytes: Buffer): Promise<void> {
  const present = await files.read(pathFor(name)).catch(() => undefined);
  if (present?.equals(bytes)) return;
  if (present) {
    const digest = createHash('sha256').update(present).digest('hex');
    await files.write(pathFor(name, `.${digest.slice(0, 8)}`), present);
  }
  await files.write(pathFor(name), bytes);
}

/** Copies each file that the Thread's inputs brought into the workspace, once, so that changes to it last. */
export async function placeUploads(ctx: ToolContext, workspace: string, files: SandboxFiles): Promise<void> {
  const host = ctx.host();
  const { db } = host.backend.store;
  const progress = progressFileOf(workspace);
  const after = Number(await readFile(progress, 'utf8').catch(() => '')) || 0;
  const through = host.thread.offset;
  if (after >= through) return;
  try {
    for (const input of await inputsWithFiles(db, ctx, { after, through })) {
      for (const file of input.files ?? []) {
        if (file.handBack) continue;
        const bytes = await readThreadFile(db, ctx, file.id);
        if (bytes) await place(files, file, bytes);
      }
      await writeFile(progress, `${input.offset}`);
    }
    await writeFile(progress, `${through}`);
  } catch (error) {
    if (!(error instanceof ToolError)) throw error;
    // A command has put something in the folder's place. It must be able to undo that, and the next call tries again.
    host.warn('An upload could not be put in the sandbox', error);
  }
}
