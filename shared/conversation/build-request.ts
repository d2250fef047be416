import { declaredToModel } from '../citations/naming-arguments.js';
import { memoized } from '../collections.js';
import { canonicalJson } from '../json.js';
import type { ModelRequest } from '../models/model-call.js';
import type { EventOf } from '../trace/events.js';
import type { Conversation } from './conversation.js';
import { inOrderFor } from './entries.js';
import { rendered, renderEntry, type Rendered } from './render-entry.js';
import { createHash, type Hash } from 'node:crypto';

/** The part of a `configured` event that a request depends on. */
export type Setup = Pick<
  EventOf<'configured'>,
  'instructions' | 'tools' | 'outputSchema' | 'settings' | 'citations'
>;

export interface RequestOptions {
  conversation: Conversation;
  runId: string;
  setup: Setup;
  toolChoice: ModelRequest['toolChoice'];
  /** The Run Status Message. It goes last, so the messages before it stay a prefix of the next prompt. */
  status?: string;
}

export interface BuiltRequest {
  /** Its messages are shared with other requests, and must not be changed. */
  request: ModelRequest;
  requestHash: string;
  promptCharacters: number;
}

const HOW_TO_CITE =
  'Material is shown to you under numbers in square brackets. After each claim that rests on quoted ' +
  'material, write its number, as [1] or [1, 2]. Cite only numbers whose text you were shown. Do not add a ' +
  'list of sources.';

const HOW_TO_ANSWER =
  'Your final answer must be one JSON value, with no other text, that fits this JSON Schema:';

/** What a request holds besides its messages. */
export const preambleOf = memoized(({ instructions, citations, outputSchema, tools }: Setup) => {
  const system = [
    instructions,
    citations ? HOW_TO_CITE : '',
    outputSchema ? `${HOW_TO_ANSWER}\n${JSON.stringify(outputSchema)}` : '',
  ];
  return { system: system.filter(Boolean).join('\n\n'), tools: tools.map(declaredToModel) };
});

function fixedPart(setup: Setup, toolChoice: ModelRequest['toolChoice']) {
  const fixed = { ...preambleOf(setup), toolChoice, settings: setup.settings };
  return { fixed, rest: canonicalJson(fixed) };
}

/** Nearly every Turn of a Run has the same setup, and may call tools. */
const usualFixedPart = memoized((setup: Setup) => fixedPart(setup, 'auto'));

/** For each conversation, by its first piece: the hash of the messages that it was last sent with. */
const prefixes = new WeakMap<Rendered, { pieces: Rendered[]; hash: Hash }>();

function extend(hash: Hash, pieces: Rendered[], from: number): Hash {
  for (let index = from; index < pieces.length; index++) {
    hash.update(index === 0 ? '' : ',').update(pieces[index]!.json);
  }
  return hash;
}

/**
 * The SHA-256 of a request's canonical JSON. `messages` sorts first among its keys and each prompt extends
 * the last, so only what a Turn added is hashed. `rest` is the canonical JSON of the other keys.
 */
function hashRequest(options: { pieces: Rendered[]; status: Rendered[]; rest: string }): string {
  const { pieces, status, rest } = options;
  const [first] = pieces;
  const last = first && prefixes.get(first);
  const hash = last?.pieces.every((piece, index) => piece === pieces[index])
    ? extend(last.hash, pieces, last.pieces.length)
    : extend(createHash('sha256').update('{"messages":['), pieces, 0);
  if (first) prefixes.set(first, { pieces, hash });
  return extend(hash.copy(), [...pieces, ...status], pieces.length)
    .update(`],${rest.slice(1)}`)
    .digest('hex');
}

/** The request of a Run's next Turn. It depends on its options alone, so the log can rebuild it. */
export function buildRequest({
  conversation,
  runId,
  setup,
  toolChoice,
  status,
}: RequestOptions): BuiltRequest {
  const pieces = inOrderFor(conversation.entries, runId).map(renderEntry);
  const last = status ? [rendered([{ role: 'user', content: status }])] : [];
  const all = [...pieces, ...last];
  const { fixed, rest } = toolChoice === 'auto' ? usualFixedPart(setup) : fixedPart(setup, toolChoice);
  // `flatMap` would take several times as long, for every entry in every Turn.
  const messages: ModelRequest['messages'] = [];
  for (const piece of all) messages.push(...piece.messages);
  return {
    request: { ...fixed, messages },
    requestHash: hashRequest({ pieces, status: last, rest }),
    promptCharacters: all.reduce((sum, { measured }) => sum + measured.length, rest.length),
  };
}
