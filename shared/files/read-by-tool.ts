// An agent that has a tool for reading files gets PDFs and text files by name, and not whole in each prompt.
import { isReadable, type FileRef } from './file.js';

interface HasTools {
  tools: ReadonlyMap<string, { name: string; pinned: boolean; readsFiles?: boolean }>;
}

/** Names the agent's tool on each file that it reads. The input records this, so the prompt depends on the log alone. */
export function markReadByTool(files: FileRef[], agent: HasTools): FileRef[] {
  const tool = [...agent.tools.values()].find(({ readsFiles, pinned }) => readsFiles && pinned);
  return files.map((file) => (tool && isReadable(file) ? { ...file, readWith: tool.name } : file));
}
