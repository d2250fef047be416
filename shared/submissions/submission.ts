import { z } from 'zod';
import { projectedValue } from '../agents/agent-io.js';
import type { ResolvedAgent } from '../agents/resolve-agent.js';
import type { Registry } from '../config/registry.js';
import { messageOf, parseInput, PerdureError, invalidField } from '../errors.js';
import { checkFiles } from './check-files.js';
import { cleanName, MAX_FILES, NamedFile, type FileRef } from '../files/file.js';
import { digestOf } from '../hash.js';
import { Key, newId, type Caller } from '../identity.js';
import { asText, isTooDeep, JsonValue, MAX_JSON_DEPTH, type Json } from '../json.js';
import { parseJsonInput } from '../schemas/parse-from-json.js';
import { ModelWaitView, type ToolDeclaration } from '../models/model-call.js';
import type { Provenance, Rewind } from '../trace/events.js';
import { clip, preview, quoted } from '../text.js';
import { Element, MAX_ELEMENTS } from '../trace/elements.js';
import { Settlement } from '../trace/settlement.js';
import { guardInput } from '../guards/guard-input.js';
import type { GuardDecision } from '../trace/guard-decision.js';
import { guardedDigest, guardedParts, type TextFileCheck } from './guard-request.js';

export const Delivery = z.enum(['queue', 'steer', 'follow_up']);
export type Delivery = z.infer<typeof Delivery>;

export const SubmissionBody = z.strictObject({
  agent: z.string(),
  input: JsonValue,
  delivery: Delivery.nullish(),
  /** One of the config's `models`. */
  model: z.string().nullish(),
  /** References and Sources that the model is shown with the input. */
  attachments: z.array(Element).max(MAX_ELEMENTS).nullish(),
  /** Images, PDFs and text files that the caller has uploaded. */
  files: z.array(NamedFile).max(MAX_FILES, `At most ${MAX_FILES} files`).nullish(),
});

export const Receipt = z.object({ submissionId: z.string(), threadId: z.string(), acceptedAt: z.string() });
export type Receipt = z.infer<typeof Receipt>;

export const SubmissionStatus = z.enum([
  'queued',
  'running',
  'waiting',
  'parked',
  'joining',
  'joined',
  'settled',
]);
export type SubmissionStatus = z.infer<typeof SubmissionStatus>;

export const SubmissionView = Receipt.extend({
  agent: z.string(),
  delivery: Delivery,
  status: SubmissionStatus,
  /** The workflow that runs it: for joined work, its host's. */
  workflowId: z.string(),
  /** For queued work, the Submission that holds the Thread's lane. */
  blockedBy: z.string().optional(),
  /** Why its Run waits for a model, if it does. Lists of Submissions leave it out. */
  modelWait: ModelWaitView.optional(),
  /** The digest of the agent's version declarations at admission. */
  registrationDigest: z.string(),
  /** The failed Submission that it goes on from, and the one that goes on from it. */
  retryOf: z.string().optional(),
  retriedBy: z.string().optional(),
  settledAt: z.string().optional(),
  settlement: Settlement.optional(),
});
export type SubmissionView<Output = Json> = Omit<z.infer<typeof SubmissionView>, 'settlement'> & {
  settlement?: Settlement<Output>;
};

/** A checked Submission, as plain JSON: the frozen envelope that every path into a Thread goes through. */
export interface Admission extends Caller {
  threadId: string;
  agentId: string;
  input: Json;
  delivery: Delivery;
  model: string | null;
  idempotencyKey: string | null;
  bodyDigest: string;
  registrationDigest: string;
  /** One line for the Temporal Web UI. */
  summary: string;
  from?: Provenance;
  attachments?: Element[];
  files?: FileRef[];
  rewind?: Rewind;
  frontEndTools?: ToolDeclaration[];
  guard?: GuardDecision;
}

/** `new` refuses a Thread that is in use. `existing` refuses to open one, such as one that has been erased. */
export const ExpectedThread = z.enum(['new', 'existing']);
export type ExpectedThread = z.infer<typeof ExpectedThread>;

export interface SubmitOptions extends Caller {
  expect?: ExpectedThread;
  /** Default: a new Thread. */
  threadId?: string;
  idempotencyKey?: string;
  /** The id to give the Submission, if it is no repeat. */
  admitAs?: string;
  /** @internal The tools that the caller's page says it can run. */
  frontEndTools?: ToolDeclaration[];
}

export function findAgent(registry: Registry, id: string): ResolvedAgent {
  const agent = registry.agents.get(id);
  if (agent) return agent;
  const message = `There is no agent ${JSON.stringify(clip(id, 80))}. The agents are ${quoted(registry.agents.keys())}`;
  throw new PerdureError('not_found', message, { fields: [{ field: 'agent', message }] });
}

/** The registry as a caller sees it: from outside, only the listed agents take work. */
export const onlyListed = (registry: Registry): Registry => ({
  ...registry,
  agents: new Map([...registry.agents].filter(([id]) => registry.listed.has(id))),
});

export const parseAgentInput = (agent: ResolvedAgent, input: Json) =>
  parseJsonInput(agent.input, input, 'input');

/** Refuses a caller's text that says nothing, unless something comes with it. */
export function refuseBlank(input: unknown, comesWith?: unknown[]): void {
  if (typeof input === 'string' && input.trim() === '' && !comesWith)
    throw invalidField('input', 'Must not be empty or only spaces');
}

function checkAttachments({ elementTypes }: ResolvedAgent, attachments: Element[] = []): void {
  for (const [index, attachment] of attachments.entries()) {
    try {
      elementTypes?.decode(attachment);
    } catch (error) {
      throw invalidField(`attachments.${index}`, clip(messageOf(error), 300));
    }
  }
}

function summaryOf(agent: ResolvedAgent, input: Json, parsed: unknown): string {
  try {
    const projected = projectedValue(agent, input, parsed);
    return preview(asText(projected === undefined ? input : projected));
  } catch {
    return ''; // The Run reports a projection that throws.
  }
}

// A retry that names no Thread must find the Thread that the first try opened.
const threadFor = ({ tenant, principal, idempotencyKey }: SubmitOptions) =>
  idempotencyKey === undefined
    ? newId('thr')
    : `thr_${digestOf([tenant, principal.id, idempotencyKey]).slice(0, 24)}`;

/** The part of an Admission that says which request it is. It does not depend on the config. */
export function identify(body: unknown, options: SubmitOptions) {
  const { agent, input, delivery, model, attachments, files } = parseInput(SubmissionBody, body);
  for (const [field, value] of Object.entries({ input, attachments }))
    if (isTooDeep(value)) throw invalidField(field, `Nested more than ${MAX_JSON_DEPTH} deep`);
  const request = {
    agentId: agent,
    input,
    delivery: delivery ?? 'queue',
    model: model ?? null,
    ...(attachments?.length ? { attachments } : {}),
    ...(files?.length ? { namedFiles: files.map(({ id, name }) => ({ id, name: cleanName(name) })) } : {}),
  };
  return {
    ...request,
    tenant: options.tenant,
    principal: options.principal,
    ...(options.frontEndTools && { frontEndTools: options.frontEndTools }),
    idempotencyKey: parseInput(Key.optional(), options.idempotencyKey, 'Idempotency-Key') ?? null,
    threadId: parseInput(Key, options.threadId ?? threadFor(options), 'threadId'),
    bodyDigest: digestOf(request),
  };
}

/** `files` are those that its `namedFiles` name. `guard` is set if its input was guarded as it was stored. */
type Identified = ReturnType<typeof identify> & Pick<Admission, 'files' | 'guard'>;

/** Checks an identified request against the config, short of its guard. */
export async function checkAdmission(
  registry: Registry,
  request: Identified,
  agent = findAgent(registry, request.agentId),
): Promise<Admission> {
  if (request.model !== null && !registry.models.has(request.model)) {
    const choice =
      registry.models.size > 0 ? `Choose from ${quoted(registry.models.keys())}` : 'The config names none';
    throw invalidField('model', `There is no model ${JSON.stringify(clip(request.model, 80))}. ${choice}`);
  }
  checkAttachments(agent, request.attachments);
  checkFiles(registry, agent, request);
  const parsed = await parseAgentInput(agent, request.input);
  const summary = registry.temporal.previews ? summaryOf(agent, request.input, parsed) : '';
  return { ...request, registrationDigest: agent.digest, summary };
}

/** Checks an identified request, and puts it to its agent's input guard. Only what this returns may be stored. */
export async function prepareAdmission(
  registry: Registry,
  request: Identified,
  agent = findAgent(registry, request.agentId),
  checkTextFile?: TextFileCheck,
): Promise<Admission> {
  // The schema comes first, so that a guard gets the type that it was written for.
  const checked = await checkAdmission(registry, request, agent);
  if (!agent.guards.input || request.guard) return checked;
  const { value: kept, guard } = await guardInput(agent.guards.input, request, (check) =>
    guardedParts(check, request, checkTextFile),
  );
  if (guard.decision === 'passed') return { ...checked, guard };
  const bodyDigest = guardedDigest(request, kept);
  const guarded = { ...request, ...kept, namedFiles: undefined, bodyDigest, guard };
  return checkAdmission(registry, guarded, agent).catch((error: unknown) => {
    if (!(error instanceof PerdureError)) throw error;
    throw new PerdureError(
      'invalid_input',
      `After the agent's guard had changed it: ${error.message}`,
      error,
    );
  });
}
