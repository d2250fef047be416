import type { ResolvedAgent } from '../agents/resolve-agent.js';
import { modelsFor, type Registry } from '../config/registry.js';
import { invalidField } from '../errors.js';
import { fileTokens } from '../files/file-parts.js';
import { inMiB, kindOf, MAX_TOTAL_BYTES, type FileRef, totalSize } from '../files/file.js';
import { maxPdfs, objectionTo } from '../files/model-support.js';
import { markReadByTool } from '../files/read-by-tool.js';

const refusal = (message: string) => invalidField('files', message);

/** Refuses a Submission whose files its Run is known to be unable to read. */
export function checkFiles(
  registry: Registry,
  agent: ResolvedAgent,
  { files: sent = [], model: name }: { files?: FileRef[]; model: string | null },
): void {
  const [model] = modelsFor(registry, agent, name);
  const files = markReadByTool(sent, agent);
  for (const [index, file] of files.entries()) {
    const objection = objectionTo(file, agent, file.readWith ? undefined : model);
    const message = `${JSON.stringify(file.name)} cannot be read. ${objection}`;
    if (objection) throw invalidField(`files.${index}`, message);
  }
  const bytes = totalSize(files);
  if (bytes > MAX_TOTAL_BYTES)
    throw refusal(`They come to ${inMiB(bytes)}, and the limit is ${inMiB(MAX_TOTAL_BYTES)}`);
  if (model && files.filter((file) => kindOf(file) === 'pdf' && !file.readWith).length > maxPdfs(model))
    throw refusal(`The model takes at most ${maxPdfs(model)} PDFs at once`);
  // What a page or a picture costs differs too much between providers to refuse on an estimate.
  const tokens = files.reduce((sum, file) => sum + (kindOf(file) === 'text' ? fileTokens(file) : 0), 0);
  const { contextTokenLimit = Infinity } = agent.policy;
  if (tokens > contextTokenLimit)
    throw refusal(`Their text is about ${tokens} tokens, and the agent's context holds ${contextTokenLimit}`);
}
