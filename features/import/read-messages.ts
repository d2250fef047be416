// Reads the AI SDK's two forms of message into one, in which every call has a result.
import { z } from 'zod';
import { invalidField, parseInput } from '../../shared/errors.js';
import {
  isJsonObject,
  isTooDeep,
  MAX_JSON_DEPTH,
  toJson,
  type Json,
  type JsonObject,
} from '../../shared/json.js';
import { clip } from '../../shared/text.js';
import { bytesIn, readModelOutput } from '../ai-sdk/index.js';
import type { LeftOut } from './schemas.js';

export interface PastResult {
  data?: Json;
  text?: string;
  error?: string;
}

export interface PastCall {
  name: string;
  arguments: JsonObject;
  result: PastResult;
  /** It is from a UI message, so the user's app has had it. */
  wasShown: boolean;
}

export interface PastFile {
  name?: string;
  /** Absent if the message only points to it. */
  data?: Buffer;
}

/** A user's message, or one step of an assistant's. `index` is its message's. */
export interface PastMessage {
  role: 'user' | 'assistant';
  index: number;
  id?: string;
  text: string;
  files: PastFile[];
  calls: PastCall[];
}

const Text = z.string().nullish();
const Any = z.unknown().optional();

const Part = z.object({
  type: z.string(),
  text: Text,
  filename: Text,
  url: Any,
  data: Any,
  image: Any,
  toolCallId: Text,
  toolName: Text,
  state: Text,
  preliminary: z.boolean().nullish(),
  input: Any,
  output: Any,
  errorText: Text,
  approval: z.object({ approved: z.boolean().nullish(), reason: Text }).nullish(),
});
type Part = z.infer<typeof Part>;

const Message = z
  .object({
    id: z.union([z.string(), z.number().transform(String)]).nullish(),
    role: z.enum(['system', 'user', 'assistant', 'tool']),
    parts: z.array(Part).nullish(),
    content: z
      .union([z.string().transform((text): Part[] => [{ type: 'text', text }]), z.array(Part)])
      .nullish(),
  })
  .refine(({ parts, content }) => parts ?? content, 'Needs `parts`, as a UI message has, or `content`');

/** Where other forms of message keep their calls. Read without them, a history would hide that a tool has acted. */
const OTHER_FORMS = {
  tool_calls: "OpenAI's API or LangChain",
  toolCalls: 'AG-UI',
  toolInvocations: 'version 4 of the AI SDK',
};

function refuseUnreadCalls(given: unknown, field: string): void {
  for (const [key, form] of Object.entries(OTHER_FORMS)) {
    const calls = (Object(given) as Record<string, unknown>)[key];
    if (Array.isArray(calls) && calls.length > 0)
      throw invalidField(
        field,
        `It has \`${key}\`, as in ${form}. Convert it to a message of the AI SDK, version 5 or later`,
      );
  }
}

const NO_RESULT = {
  error:
    'No result of this call was recorded. It is not known whether it took effect, so check before repeating it.',
};

const isCall = ({ type }: Part) => type === 'dynamic-tool' || type.startsWith('tool-');

/** The result that a UI message's tool part holds. */
function resultIn({ state, preliminary, output, errorText, approval }: Part): PastResult {
  if (state === 'output-available' && !preliminary) return { data: toJson(output ?? null) };
  if (state === 'output-error') return { error: errorText || 'The call failed.' };
  if (state === 'output-denied' || approval?.approved === false)
    return { error: `The call was denied${approval?.reason ? `: ${approval.reason}` : '.'}` };
  if (state === 'approval-requested') return { error: 'The call was not run: nobody approved it.' };
  return NO_RESULT;
}

class MessageReader {
  readonly messages: PastMessage[] = [];
  readonly leftOut: LeftOut[] = [];
  /** The calls with no result yet. Providers repeat ids, so each has a list. */
  private readonly open = new Map<string, PastCall[]>();
  private index = 0;
  /** Where the message's next part goes. */
  private step: PastMessage | undefined;

  read(given: unknown, index: number): void {
    const field = `messages.${index}`;
    if (isTooDeep(given)) throw invalidField(field, `Nested more than ${MAX_JSON_DEPTH} deep`);
    refuseUnreadCalls(given, field);
    const { id, role, parts, content } = parseInput(Message, given, field);
    this.index = index;
    this.step = undefined;
    if (role === 'system') return this.leaveOut('system', "The agent's own instructions apply");
    for (const part of parts ?? content ?? []) {
      // What came of an approval is in its call's result.
      if (part.type === 'tool-approval-request' || part.type === 'tool-approval-response') continue;
      if (part.type === 'tool-result') this.takeResult(part, field);
      else if (part.type === 'step-start') this.step = undefined;
      else if (part.type === 'reasoning')
        this.leaveOut('reasoning', 'Only the model that wrote it takes it back');
      else if (role === 'tool') this.leaveOutPart(part);
      else this.takeContent(part, role, id ?? undefined, field);
    }
  }

  private takeContent(part: Part, role: PastMessage['role'], id: string | undefined, field: string): void {
    const step = () => {
      if (this.step) return this.step;
      this.step = { role, index: this.index, id, text: '', files: [], calls: [] };
      this.messages.push(this.step);
      return this.step;
    };
    if (part.type === 'text') {
      // Text after a call was written with its result in hand.
      if (this.step?.calls.some(({ result }) => result !== NO_RESULT)) this.step = undefined;
      if (part.text?.trim()) step().text = [step().text, part.text].filter(Boolean).join('\n');
    } else if (part.type === 'file' || part.type === 'image') {
      const file = { name: part.filename ?? undefined, data: bytesIn(part.data ?? part.image ?? part.url) };
      if (role === 'user') step().files.push(file);
      else this.leaveOut('file', "Only users' files are kept");
    } else if (role === 'assistant' && isCall(part)) {
      step().calls.push(this.callIn(part, field));
    } else {
      this.leaveOutPart(part);
    }
  }

  private callIn(part: Part, field: string): PastCall {
    const { type, toolCallId, toolName, state } = part;
    if (type === 'tool-invocation' && !toolCallId)
      throw invalidField(
        field,
        'This is a message of version 4 of the AI SDK. Convert it to version 5 or later',
      );
    const input = toJson(part.input ?? {});
    const call = {
      // What every provider accepts as a name.
      name: (toolName ?? type.slice('tool-'.length)).replace(/[^\w-]/g, '_').slice(0, 64) || 'tool',
      arguments: isJsonObject(input) ? input : { input },
      result: resultIn(part),
      wasShown: Boolean(state),
    };
    if (state) return call;
    if (!this.open.has(toolCallId ?? '')) this.open.set(toolCallId ?? '', []);
    const waiting = this.open.get(toolCallId ?? '')!;
    // A result belongs to the latest reply that used its id.
    if (waiting[0] && !this.step?.calls.includes(waiting[0])) waiting.length = 0;
    waiting.push(call);
    return call;
  }

  private takeResult({ toolCallId, output }: Part, field: string): void {
    const call = this.open.get(toolCallId ?? '')?.shift();
    if (!call) return this.leaveOut('result', 'No call before it has its toolCallId');
    const { files = [], ...result } = readModelOutput(output, `${field}.output`);
    call.result = result;
    if (files.length === 0) return;
    this.leaveOut('file', "Only users' files are kept");
    result.text = [result.text, '(A file of this result is no longer available.)'].filter(Boolean).join('\n');
  }

  private leaveOutPart({ type }: Part): void {
    this.leaveOut('part', `A model reads no part of the type ${JSON.stringify(clip(type, 80))} here`);
  }

  private leaveOut(what: LeftOut['what'], why: string): void {
    const last = this.leftOut.at(-1);
    if (last?.message !== this.index || last.why !== why)
      this.leftOut.push({ message: this.index, what, why });
  }
}

export function readMessages(given: unknown[]): { messages: PastMessage[]; leftOut: LeftOut[] } {
  const reader = new MessageReader();
  given.forEach((message, index) => reader.read(message, index));
  return reader;
}
