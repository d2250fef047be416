// An agent that has a tool for reading files, or a sandbox, gets some files by name, and not whole in each prompt.
import { isReadable, kindOf, type FileRef } from './file.js';

/** A longer text, such as an export of a table, is for a program to read. */
const MAX_TEXT_BESIDE_SANDBOX = 64 * 1024;

interface HasTools {
  tools: ReadonlyMap<string, { name: string; pinned: boolean; readsFiles?: boolean; hasUploads?: boolean }>;
}

const isForPrograms = (file: FileRef): boolean =>
  kindOf(file) === null || (kindOf(file) === 'text' && file.size > MAX_TEXT_BESIDE_SANDBOX);

/** Names the agent's tool on each file that it reads. The input records this, so the prompt depends on the log alone. */
export function markReadByTool(files: FileRef[], agent: HasTools): FileRef[] {
  const tools = [...agent.tools.values()].filter(({ pinned }) => pinned);
  const reader = tools.find(({ readsFiles }) => readsFiles);
  const sandbox = tools.find(({ hasUploads }) => hasUploads);
  return files.map((file) => {
    if (reader && isReadable(file)) return { ...file, readWith: reader.name };
    return sandbox && isForPrograms(file) ? { ...file, readWith: sandbox.name } : file;
  });
}
