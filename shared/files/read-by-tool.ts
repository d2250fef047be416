// An agent that has a tool for reading files gets PDFs and text files by name, and not whole in each prompt.
import type { ResolvedAgent } from '../agents/resolve-agent.js';
import { isReadable, type FileRef } from './file.js';

/** Names the agent's tool on each file that it reads. The input records this, so the prompt depends on the log alone. */
export function markReadByTool(files: FileRef[], agent: Pick<ResolvedAgent, 'tools'>): FileRef[] {
  const tool = [...agent.tools.values()].find(({ readsFiles, pinned }) => readsFiles && pinned);
  return files.map((file) => (tool && isReadable(file) ? { ...file, readWith: tool.name } : file));
}
