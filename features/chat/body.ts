import { z } from 'zod';
import { invalidInput } from '../../shared/errors.js';
import { parseKeepingDigits } from '../../shared/exact-json.js';
import { inMiB, kindOf, MAX_FILES, MAX_TOTAL_BYTES, type NamedFile } from '../../shared/files/file.js';
import { Key } from '../../shared/identity.js';
import type { Json, JsonObject } from '../../shared/json.js';
import { expireUploadsSoon, uploadContent } from '../../store/files/uploads.js';
import { bytesIn } from '../ai-sdk/index.js';
import type { Chat } from './chat.js';
import { DROPPED_URL } from './read-body.js';

const MessageId = Key.max(150, 'Must be at most 150 characters');

const Part = z.looseObject({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  filename: z.string().nullish(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  approval: z
    .looseObject({ id: Key, approved: z.boolean().optional(), reason: z.string().nullish() })
    .optional(),
});

export const ChatMessage = z.looseObject({
  id: MessageId,
  role: z.enum(['system', 'user', 'assistant']),
  parts: z.array(Part),
  metadata: z.unknown().optional(),
});
export type ChatMessage = z.infer<typeof ChatMessage>;

/** What the AI SDK's default transport sends. Once a Thread has begun only one message is read, so the others are not checked. */
export const ChatBody = z.looseObject({
  id: Key.describe("The Thread's id."),
  messages: z.array(z.looseObject({ id: z.unknown().optional() })).min(1, 'Must hold a message'),
  trigger: z.enum(['submit-message', 'regenerate-message']).default('submit-message'),
  messageId: z.string().nullish(),
  model: z.string().nullish().describe("One of the config's `models`."),
});
export type ChatBody = z.infer<typeof ChatBody>;

export const refusal = (message: string) => invalidInput([{ field: 'messages', message }]);

/** A user's message as an agent's input: its text, read as JSON for an agent whose input is not text. */
export function inputIn({ parts }: Pick<ChatMessage, 'parts'>, schema: JsonObject): Json {
  const hasFiles = parts.some(({ type }) => type === 'file');
  const text = parts.flatMap((part) => (part.type === 'text' ? (part.text ?? []) : [])).join('\n');
  if (text.trim() === '' && !hasFiles) throw refusal('The message holds no text');
  try {
    return schema.type === 'string' ? text : parseKeepingDigits(text);
  } catch {
    return text; // The agent's own schema says what it wanted.
  }
}

const DATA_URL = /^data:[^,]{0,200},/i;
/** A file of the chat's history, or an upload. Only the id is read. */
const STORED_URL = /(?:^perdure-file:|\/v1\/threads\/[^/]+\/files\/)([0-9a-f]{64})(?:\?|$)/;

/** A message may be refused before its guard has read a text file. Sending it again brings the file again. */
async function uploadPart({ store, caller, agent }: Chat, url: string, name?: string): Promise<string> {
  const file = await uploadContent(store, caller, { name, data: bytesIn(url)! });
  if (agent.guards.input && kindOf(file) === 'text') await expireUploadsSoon(store, caller, [file.id]);
  return file.id;
}

/** Stores the files that a user's message carries. A URL is never fetched. */
export async function filesIn(chat: Chat, { parts }: ChatMessage): Promise<NamedFile[]> {
  const given = parts.filter(({ type }) => type === 'file');
  if (given.length > MAX_FILES) throw refusal(`A message holds at most ${MAX_FILES} files`);
  const named: NamedFile[] = [];
  for (const { url = '', filename } of given) {
    const name = filename ?? undefined;
    if (url === DROPPED_URL)
      throw refusal(`The message's files are larger than the limit of ${inMiB(MAX_TOTAL_BYTES)}`);
    const id = DATA_URL.test(url) ? await uploadPart(chat, url, name) : STORED_URL.exec(url)?.[1];
    if (!id) throw refusal("A file's `url` must be a data URL or name an upload. No other URL is fetched");
    named.push({ id, name });
  }
  return named;
}
