// Applies to old messages what the agent applies to new ones: its guards, and its model's limits on files.
import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';
import type { Registry } from '../../shared/config/registry.js';
import { messageOf } from '../../shared/errors.js';
import { checkUpload, describeFile } from '../../shared/files/describe-file.js';
import { cleanName, kindOf, MAX_FILES, type FileRef } from '../../shared/files/file.js';
import { decodeText } from '../../shared/files/text-file.js';
import { GuardFailure } from '../../shared/guards/guard-input.js';
import type { InputContext, InputPart } from '../../shared/guards/guards.js';
import { judge, type Checker, type Ruling } from '../../shared/guards/judge.js';
import { asText, type JsonObject } from '../../shared/json.js';
import { checkFiles } from '../../shared/submissions/check-files.js';
import type { PastCall, PastFile, PastMessage } from './read-messages.js';
import type { LeftOut } from './schemas.js';

export interface Screening {
  registry: Registry;
  agent: ResolvedAgent;
  context: InputContext;
  /** Added to. */
  leftOut: LeftOut[];
  /** Added to: the bytes of the files that are kept, by id. */
  contents: Map<string, Buffer>;
}

export type KeptMessage = Omit<PastMessage, 'files'> & { files: FileRef[] };

const BLOCKED = '(A guard has withheld this.)';

/** Nothing if the guard blocked it. One old message must not keep a whole conversation out. */
function passed<Value>({ leftOut }: Screening, message: number, ruling: Ruling<Value>): Value | undefined {
  if (ruling.ok) return ruling.value;
  if (ruling.guard.decision !== 'blocked') throw new GuardFailure(ruling.guard.reason);
  leftOut.push({ message, what: 'blocked', why: ruling.guard.reason });
}

async function guardedFile(check: Checker<InputPart>, { name, data }: PastFile): Promise<PastFile> {
  const text = data && kindOf(describeFile(data)) === 'text' ? decodeText(data) : null;
  return {
    name: name && (await check.text(name, 'file_name')),
    data: text === null ? data : Buffer.from(await check.text(text, 'file')),
  };
}

/** An assistant repeats what a user wrote, so the input guard reads its text and arguments too. */
async function guardWritten(screening: Screening, message: PastMessage): Promise<PastMessage> {
  const { agent, context } = screening;
  if (!agent.guards.input) return message;
  const isInput = message.role === 'user' && agent.inputSchema.type === 'string';
  const ruling = await judge(agent.guards.input, context, async (check: Checker<InputPart>) => {
    const text = asText(await check.text(message.text, isInput ? 'input' : 'text'));
    const guarded: PastMessage = { ...message, text, files: [], calls: [] };
    for (const file of message.files) guarded.files.push(await guardedFile(check, file));
    for (const call of message.calls)
      guarded.calls.push({ ...call, arguments: (await check.strings(call.arguments, 'text')) as JsonObject });
    return guarded;
  });
  const calls = message.calls.map((call) => ({ ...call, arguments: {} }));
  return passed(screening, message.index, ruling) ?? { ...message, text: BLOCKED, files: [], calls };
}

async function guardResult(screening: Screening, index: number, call: PastCall): Promise<PastCall> {
  const guard = screening.agent.guards.result;
  if (!guard) return call;
  const { data, text, error } = call.result;
  const context = { ...screening.context, submissionId: '', callId: '', tool: call.name };
  const ruling = await judge(guard, context, async (check) => ({
    data: data === undefined ? data : await check.json(data, 'data'),
    text: text && (await check.text(text, 'text')),
    error: error && (await check.text(error, 'error')),
  }));
  const withheld = error === undefined ? { text: BLOCKED } : { error: BLOCKED };
  return { ...call, result: passed(screening, index, ruling) ?? withheld };
}

/** A file that cannot be kept leaves a note, so that the model knows what the message was about. */
function keepFiles({ registry, agent, leftOut, contents }: Screening, message: PastMessage): KeptMessage {
  const kept: KeptMessage = { ...message, files: [] };
  for (const { name, data } of message.files) {
    try {
      if (!data) throw new Error('The message does not hold its content, and no URL is fetched');
      if (kept.files.length === MAX_FILES) throw new Error(`A message holds at most ${MAX_FILES} files`);
      const file = describeFile(data, name);
      checkUpload(file);
      checkFiles(registry, agent, { files: [...kept.files, file], model: null });
      kept.files.push(file);
      contents.set(file.id, data);
    } catch (error) {
      leftOut.push({ message: message.index, what: 'file', why: messageOf(error) });
      const note = `(The file ${JSON.stringify(cleanName(name) ?? 'file')} is no longer available.)`;
      kept.text = [kept.text, note].filter(Boolean).join('\n');
    }
  }
  return kept;
}

export async function screen(screening: Screening, message: PastMessage): Promise<KeptMessage> {
  const guarded = await guardWritten(screening, message);
  const calls: PastCall[] = [];
  for (const call of guarded.calls) calls.push(await guardResult(screening, message.index, call));
  return keepFiles(screening, { ...guarded, calls });
}
