import { z } from 'zod';
import { PerdureError } from '../../shared/errors.js';
import { Key, type Caller, type Principal } from '../../shared/identity.js';
import { isTooDeep, JsonRecord, MAX_JSON_DEPTH } from '../../shared/json.js';
import { Delivery, Receipt, SubmissionStatus } from '../../shared/submissions/submission.js';
import { Settlement } from '../../shared/trace/settlement.js';
import type { GuardDecision } from '../../shared/trace/guard-decision.js';

/** What owes a delivery. */
export type OriginKind = 'schedule' | 'subscription';

/** For a Schedule's input and for an event. */
export const MAX_PAYLOAD_BYTES = 1024 * 1024;
/** How long events, and Schedules and Subscriptions that have ended, are kept. */
export const KEPT_MS = 30 * 86_400_000;

export function checkPayload(field: string, payload: unknown): void {
  const refuse = (code: 'invalid_input' | 'too_large', message: string) =>
    new PerdureError(code, `${field}: ${message}`, { fields: [{ field, message }] });
  if (isTooDeep(payload)) throw refuse('invalid_input', `Nested more than ${MAX_JSON_DEPTH} deep`);
  if (Buffer.byteLength(JSON.stringify(payload)) > MAX_PAYLOAD_BYTES)
    throw refuse('too_large', `Larger than the limit of ${MAX_PAYLOAD_BYTES / 2 ** 20} MiB`);
}

const PrincipalShape = z.strictObject({
  id: Key,
  roles: z.array(Key).max(100).optional(),
  claims: JsonRecord.optional(),
});

/** The fields that a Schedule and a Subscription are both created with. */
export const TargetBody = z.object({
  agent: z.string(),
  /** Default: a new Thread for each delivery. */
  threadId: Key.nullish(),
  delivery: Delivery.nullish(),
  model: z.string().nullish(),
  /** The Delivery Principal. Default: the caller. Only an operator may name one. */
  principal: PrincipalShape.nullish(),
  /** A label for lists. */
  name: Key.nullish(),
});
export type TargetBody = z.infer<typeof TargetBody>;

export const EDITABLE_TARGET = TargetBody.pick({ delivery: true, model: true, name: true }).shape;

/** Where deliveries go, and as whom. */
export interface Target {
  agent: string;
  threadId: string | null;
  delivery: Delivery;
  model: string | null;
  principal: Principal;
  /** An agent made it for its own Thread, so the config need not list that agent. */
  byAgent?: boolean;
  /** The principal is that of an API key, and lasts as long as the config has one for it. */
  byKey?: boolean;
  /** Set if a Schedule's input was guarded before it was stored, so that its firings are not guarded again. */
  guard?: GuardDecision;
}

export const OriginView = z.object({
  id: z.string(),
  name: z.string().nullable(),
  owner: z.string(),
  /** The Delivery Principal's id. */
  principalId: z.string(),
  agent: z.string(),
  threadId: z.string().nullable(),
  delivery: Delivery,
  model: z.string().nullable(),
  /** Rises with each edit, pause and resumption. */
  revision: z.int(),
  createdAt: z.string(),
  updatedAt: z.string(),
});
export type OriginView = z.infer<typeof OriginView>;

export const DeliveryStatus = z.enum(['pending', 'accepted', 'refused', 'parked']);
export type DeliveryStatus = z.infer<typeof DeliveryStatus>;

/** A Schedule's firing, or a Subscription's Selected Delivery. */
export const DeliveryView = z.object({
  id: z.string(),
  status: DeliveryStatus,
  /** The revision that it was made under. */
  revision: z.int(),
  threadId: z.string(),
  attempts: z.int(),
  createdAt: z.string(),
  receipt: Receipt.optional(),
  /** What became of the Submission, once it was accepted. */
  run: z
    .object({
      status: SubmissionStatus,
      outcome: Settlement.shape.outcome.optional(),
      failureCode: z.string().optional(),
    })
    .optional(),
  /** Why it was refused or parked, or why the last try failed. */
  error: z.string().optional(),
  /** For a firing: when it was due. */
  scheduledFor: z.string().optional(),
  /** For a firing: the first of the earlier times that were missed and collapsed into it. */
  missedSince: z.string().optional(),
  /** For a Selected Delivery. */
  eventId: z.string().optional(),
});
export type DeliveryView = z.infer<typeof DeliveryView>;

/** Decides one delivery. `true` allows it; `false`, or a reason, refuses it. */
export type AuthorizeDelivery = (
  delivery: Caller & { kind: OriginKind; id: string; owner: string; agent: string; threadId: string },
) => boolean | string | Promise<boolean | string>;
