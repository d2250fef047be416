import { z } from 'zod';
import { jsonSchemaOf } from '../schemas/checks.js';
import { sha256 } from '../hash.js';
import { Audience } from '../audience.js';
import { JsonRecord, JsonValue, partOf, type JsonObject } from '../json.js';

export const RequestKind = z.enum(['approval', 'clarification', 'unknown_outcome', 'client_tool', 'consent']);
export type RequestKind = z.infer<typeof RequestKind>;

export const ApprovalAnswer = z.strictObject({
  approved: z.boolean(),
  reason: z.string().max(4000).optional().describe('Shown to the model when the call is denied.'),
});
/** Only a tool with `editable` fields takes `edits`. */
export type ApprovalAnswer = z.infer<typeof ApprovalAnswer> & { edits?: JsonObject };

export const OutcomeAnswer = z.strictObject({
  resolution: z.enum(['completed', 'never_happened', 'retry', 'abort']),
  result: JsonValue.optional().describe('With `completed`: what the tool would have returned.'),
});
export type OutcomeAnswer = z.infer<typeof OutcomeAnswer>;

/** A consent can only be declined here. It is given at its `url`. */
export const EXPECTS_DECLINE = jsonSchemaOf('consent', z.strictObject({ granted: z.literal(false) }));
export const EXPECTS_APPROVAL = jsonSchemaOf('approval', ApprovalAnswer);
export const EXPECTS_RESOLUTION = jsonSchemaOf('resolution', OutcomeAnswer);

/** The fields that an approval with this `expects` lets its approver change. */
export const editableIn = (expects: JsonObject): string[] =>
  Object.keys(partOf(partOf(expects.properties, 'edits'), 'properties') ?? {});

/** `withdrawn`: its Run settled first. That never happens to an Unknown Outcome. */
export const RequestStatus = z.enum(['open', 'answered', 'expired', 'withdrawn']);
export type RequestStatus = z.infer<typeof RequestStatus>;

/** A call of the same tool that the Thread made before the one that an approval is for. */
export const EarlierCall = z.object({
  callId: z.string(),
  arguments: JsonRecord,
  audience: Audience.optional(),
  /** When the model asked for it. */
  at: z.string(),
  /** `not_run`: it was denied or refused. `pending`: it has not ended, as an earlier call of the same batch. */
  outcome: z.enum(['completed', 'failed', 'not_run', 'unknown', 'pending']),
});
export type EarlierCall = z.infer<typeof EarlierCall>;

/** What became of the call that an approval let through. */
export const ApprovedCall = z.object({
  outcome: EarlierCall.shape.outcome,
  result: z
    .string()
    .optional()
    .describe('The start of its result or error. For whoever approved it, and operators.'),
});
export type ApprovedCall = z.infer<typeof ApprovedCall>;

export const RequestView = z.object({
  id: z.string(),
  kind: RequestKind,
  status: RequestStatus,
  about: z.string(),
  /** The JSON Schema of the answer. */
  expects: JsonRecord,
  threadId: z.string(),
  submissionId: z.string(),
  callId: z.string(),
  tool: z.string(),
  /** Set if its call or its Thread is for staff. The Thread's owner then neither sees nor answers it. */
  audience: Audience.optional(),
  arguments: JsonRecord,
  openedAt: z.string(),
  expiresAt: z.string().optional(),
  /** For an Unknown Outcome: `retry` and `never_happened` take effect no sooner, as the old try may still act. */
  notBefore: z.string().optional(),
  /** For an approval with `byRequester: false`: the principal who may not approve it. */
  barred: z.string().optional(),
  /** For a consent: the one principal who can give it. */
  for: z.string().optional(),
  /** For a consent: where that principal gives it. Only they and operators see it. */
  url: z.string().optional(),
  /** Only a principal with this role, or an operator, may answer. */
  role: z.string().optional(),
  /** `false`: its Run is parked, so the Thread's later Submissions do not wait for the answer. */
  blocking: z.literal(false).optional(),
  /** `by` is null when the runtime itself found the answer. `linkFrom` made the link that it came through. */
  response: z
    .object({
      payload: JsonValue,
      by: z.string().nullable(),
      at: z.string(),
      linkFrom: z.string().optional(),
    })
    .optional(),
  /** What the old try reported after it had been given up on. */
  evidence: z.array(JsonValue).optional(),
  /** For an approval: the Thread's latest earlier calls of this tool, oldest first. */
  earlierCalls: z.array(EarlierCall).optional(),
  /** From the Requests API: whether the caller has the role that answering needs. */
  mayAnswer: z.boolean().optional(),
  /** From the Requests API, once it is approved. */
  call: ApprovedCall.optional(),
});
export type RequestView = z.infer<typeof RequestView>;

/** An id belongs to one question of one call, so an old answer can never land on a newer call. */
export const requestIdOf = (callId: string, question: string): string =>
  `req_${sha256(`${callId}/${question}`).slice(0, 24)}`;
