import { z } from 'zod';
import { EDITABLE_TARGET, OriginView, TargetBody } from '../wake-ups/index.js';
import { Key } from '../../shared/identity.js';
import { JsonRecord, JsonValue } from '../../shared/json.js';
import { Filter } from './filter.js';

const SubscriptionMode = z.enum(['once', 'continuous']);

export const Note = z.string().max(10_000);

const SELECTION = {
  /** Default: every event. */
  filter: Filter.nullish(),
  /** Default `continuous`. */
  mode: SubscriptionMode.nullish(),
  /** What the agent is to do with an event. */
  note: Note.nullish(),
};

export const SubscriptionBody = z.strictObject({
  source: z.string(),
  /** Required by a source that has partitions. */
  partition: z.string().nullish(),
  ...SELECTION,
  ...TargetBody.shape,
});
export type SubscriptionBody = z.infer<typeof SubscriptionBody>;

/** A field that is left out stays as it is. */
export const SubscriptionChanges = z.strictObject({ ...SELECTION, ...EDITABLE_TARGET });
export type SubscriptionChanges = z.infer<typeof SubscriptionChanges>;

export const SubscriptionView = OriginView.extend({
  status: z.enum(['active', 'paused', 'consumed']),
  source: z.string(),
  partition: z.string(),
  filter: Filter,
  mode: SubscriptionMode,
  note: z.string().nullable(),
});
export type SubscriptionView = z.infer<typeof SubscriptionView>;

export const EventBody = z.strictObject({
  /** Required unless the source reads it from the event. */
  id: Key.nullish(),
  event: JsonValue,
});

/** An Accepted Event. It is not a Receipt: deliveries follow. */
export const AcceptedEvent = z.object({
  source: z.string(),
  partition: z.string(),
  eventId: z.string(),
  acceptedAt: z.string(),
  /** This id had been accepted before, and nothing more is delivered. */
  duplicate: z.boolean(),
});
export type AcceptedEvent = z.infer<typeof AcceptedEvent>;

export const EventSourceView = z.object({
  name: z.string(),
  description: z.string().optional(),
  version: z.string(),
  partitioned: z.boolean(),
  webhook: z.boolean(),
  eventSchema: JsonRecord,
});
