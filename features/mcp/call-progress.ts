// What an MCP call keeps in the log between its tries.
import { z } from 'zod';
import { resumed, Suspension, type Ask } from '../../activities/tools/suspension.js';
import { isJsonObject, JsonRecord, toJson, type JsonObject } from '../../shared/json.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { CANCELLED, questionOf, responseTo } from './elicitation.js';
import { McpFailure, type Challenge } from './failure.js';
import type { ToolIdentity } from './list-tools.js';
import { consentRequest } from './oauth/ask-consent.js';
import type { RemoteServer } from './remote-server.js';

export interface CallProgress {
  /** Lets the call go on while its server cannot be listed. */
  tool?: ToolIdentity;
  /** How often the server has asked for input. */
  rounds: number;
  /** The consents that were asked for since the server last accepted a request. */
  consents: number;
  requestState?: string;
  /** The defaults of each question that is open, by the server's key. */
  open: Record<string, JsonObject | null>;
  /** Answers that the server has not been given yet. */
  responses: Record<string, JsonObject>;
  task?: { id: string; since: number; isLegacy: boolean; answered: string[] };
}

const CONSENT = 'consent';
const askKey = (key: string) => `input/${key}`;

/** Where a call stands, with the answers that came while it was suspended. */
export function progressOf(ctx: ToolContext, tool?: ToolIdentity) {
  const earlier = resumed(ctx);
  const fresh: CallProgress = { tool, rounds: 0, consents: 0, open: {}, responses: {} };
  if (!earlier) return { progress: fresh, lacksConsent: false };
  const progress = structuredClone(earlier.state) as unknown as CallProgress;
  const answered = Object.entries(progress.open).map(
    ([key, defaults]) => [key, responseTo(earlier.answers[askKey(key)] ?? null, defaults)] as const,
  );
  progress.responses = { ...progress.responses, ...Object.fromEntries(answered) };
  progress.open = {};
  const consent = earlier.answers[CONSENT];
  return { progress, lacksConsent: consent !== undefined && !(isJsonObject(consent) && consent.granted) };
}

const MAX_STATE_CHARACTERS = 2 ** 20;

export function suspend(
  server: RemoteServer,
  progress: CallProgress,
  terms: { asks?: Record<string, Ask>; afterMs?: number },
): Suspension {
  const fromServer = `${progress.requestState ?? ''} ${progress.task?.id ?? ''}`;
  if (fromServer.length > MAX_STATE_CHARACTERS || server.redact(fromServer) !== fromServer)
    throw new McpFailure('unknown', 'the state that it wants kept is over 1 MiB, or holds a credential');
  return new Suspension({ ...terms, state: toJson(progress), isUnderWay: progress.task !== undefined });
}

/** A server that refuses the account again and again must not have a person sign in without end. */
const MAX_CONSENTS = 2;

type Asking = { server: RemoteServer; ctx: ToolContext; progress: CallProgress };

export async function askConsent({ server, ctx, progress }: Asking, challenge: Challenge) {
  if (!server.account || progress.consents >= MAX_CONSENTS)
    throw new McpFailure('refused', `it answered HTTP ${challenge.status} to the account that was connected`);
  const asks = { [CONSENT]: await consentRequest(server.account, challenge, ctx.callId) };
  return suspend(server, { ...progress, consents: progress.consents + 1 }, { asks });
}

export const InputRequests = z.record(
  z.string(),
  z.object({ method: z.string(), params: JsonRecord.optional() }),
);

const MAX_ROUNDS = 100;
const MAX_QUESTIONS = 20;
const ROUND_PAUSE_MS = 250;

/** Opens a clarification for each of a server's elicitations. */
export function askInput(
  server: RemoteServer,
  progress: CallProgress,
  wanted: z.infer<typeof InputRequests>,
) {
  const requests = Object.entries(wanted);
  if (progress.rounds >= MAX_ROUNDS || requests.length > MAX_QUESTIONS)
    throw new McpFailure(
      'refused',
      `it asks more than ${MAX_QUESTIONS} questions at once, or ${MAX_ROUNDS} times`,
    );
  if (requests.some(([, { method }]) => method !== 'elicitation/create'))
    throw new McpFailure('refused', 'it needs sampling or roots, which are not offered');
  const next = { ...progress, rounds: progress.rounds + 1 };
  const asks: Record<string, Ask> = {};
  for (const [key, { params }] of requests) {
    const question = questionOf(server.settings, params, server.redact);
    if (question) {
      asks[askKey(key)] = question.ask;
      next.open = { ...next.open, [key]: question.defaults };
    } else {
      next.responses = { ...next.responses, [key]: CANCELLED };
    }
  }
  return suspend(server, next, { asks, afterMs: ROUND_PAUSE_MS * next.rounds });
}
