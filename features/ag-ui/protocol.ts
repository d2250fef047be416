// The parts of AG-UI 1.0 that Perdure speaks. `@ag-ui/client` checks them in the tests.
import { z } from 'zod';
import { Key, Name } from '../../shared/identity.js';
import { JsonRecord, JsonValue, type JsonObject } from '../../shared/json.js';

export const PROTOCOL_VERSION = '1.0';

const MAX_TOOLS = 100;
const MAX_TOOL_CHARACTERS = 200_000;
const MAX_RESUMED = 1000;
const MAX_CONTEXT = 100;
const MAX_PAGE_CHARACTERS = 100_000;

const atMost = (characters: number) =>
  z.refine(
    (value) => JSON.stringify(value).length <= characters,
    `Must be at most ${characters} characters as JSON`,
  );

const Tool = z.looseObject({
  name: Name,
  description: z.string().default(''),
  parameters: JsonRecord.nullish(),
});

/** A message as the client has it. Only a user's last one and the results of open calls are taken in. */
const ClientMessage = z.looseObject({
  id: z.string(),
  role: z.string(),
  content: z.unknown().optional(),
  toolCalls: z
    .array(z.looseObject({ id: z.string(), function: z.looseObject({ arguments: z.string() }) }))
    .nullish(),
  toolCallId: z.string().nullish(),
  error: z.string().nullish(),
});
export type Message = z.infer<typeof ClientMessage>;

const ResumeEntry = z.looseObject({
  interruptId: Key,
  status: z.enum(['resolved', 'cancelled']),
  payload: JsonValue.optional(),
});
export type ResumeEntry = z.infer<typeof ResumeEntry>;

export const RunInput = z.looseObject({
  threadId: Key,
  runId: z.string().max(200),
  messages: z.array(ClientMessage),
  tools: z.array(Tool).max(MAX_TOOLS).check(atMost(MAX_TOOL_CHARACTERS)).nullish(),
  context: z
    .array(z.looseObject({ description: z.string(), value: JsonValue }))
    .max(MAX_CONTEXT)
    .check(atMost(MAX_PAGE_CHARACTERS))
    .nullish()
    .describe('Attached to a new message.'),
  state: JsonValue.check(atMost(MAX_PAGE_CHARACTERS)).optional().describe('Attached to a new message.'),
  resume: z.array(ResumeEntry).max(MAX_RESUMED).nullish(),
  forwardedProps: z.unknown().optional().describe("Its `model` picks one of the config's `models`."),
});
export type RunInput = z.infer<typeof RunInput>;

export interface Interrupt {
  id: string;
  reason: string;
  message: string;
  toolCallId: string;
  responseSchema?: JsonObject;
  expiresAt?: string;
  metadata: object;
}

type Outcome =
  | { type: 'success'; pendingToolCallIds?: string[] }
  | { type: 'interrupt'; interrupts: Interrupt[] }
  | { type: 'cancelled' };

export type AgUiEvent =
  | { type: 'RUN_STARTED'; threadId: string; runId: string; protocolVersion: string }
  | {
      type: 'RUN_FINISHED';
      threadId: string;
      runId: string;
      outcome: Outcome;
      result?: unknown;
      usage?: object[];
    }
  | { type: 'RUN_ERROR'; message: string; code: string }
  | { type: 'MESSAGES_SNAPSHOT'; messages: Message[] }
  | { type: 'TEXT_MESSAGE_START'; messageId: string; role: 'assistant'; name?: string }
  | { type: 'REASONING_MESSAGE_START'; messageId: string; role: 'reasoning' }
  | { type: 'TEXT_MESSAGE_CONTENT' | 'REASONING_MESSAGE_CONTENT'; messageId: string; delta: string }
  | { type: 'TEXT_MESSAGE_END'; messageId: string; metadata?: object }
  | { type: 'REASONING_START' | 'REASONING_MESSAGE_END' | 'REASONING_END'; messageId: string }
  | { type: 'TOOL_CALL_START'; toolCallId: string; toolCallName: string; parentMessageId: string }
  | { type: 'TOOL_CALL_ARGS'; toolCallId: string; delta: string }
  | { type: 'TOOL_CALL_END'; toolCallId: string }
  | { type: 'TOOL_CALL_RESULT'; messageId: string; toolCallId: string; content: string; role: 'tool' }
  | { type: 'ACTIVITY_SNAPSHOT'; messageId: string; activityType: string; content: object }
  | { type: 'CUSTOM'; name: string; value: unknown };

export type Events = Generator<AgUiEvent, void, void>;
