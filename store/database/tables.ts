import type { Generated, Kysely } from 'kysely';
import type { RequestKind, RequestStatus } from '../../shared/requests/request.js';
import type { Delivery, SubmissionStatus } from '../../shared/submissions/submission.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import type { Audience } from '../../shared/audience.js';

/**
 * JSON is kept as text on both databases: `JSON.stringify` escapes NUL and lone surrogates, which `jsonb`
 * refuses. Times are ISO 8601 text in UTC, which sorts.
 */
export type JsonText = string;

export interface ThreadRow {
  tenant: string;
  id: string;
  agentId: string;
  /** The principal who opened it. */
  ownerId: string;
  /** The Thread whose inbox shows this one's Requests: itself, unless it is a descendant. */
  rootId: string;
  /** The Parent Link. */
  parent: JsonText | null;
  /** From the Parent Link, to look children up by. `treeId` is the Run whose limits it counts toward. */
  parentThreadId?: string | null;
  parentRunId?: string | null;
  treeId?: string | null;
  /** Set on a staff Subagent's Thread, and on its descendants'. */
  audience?: Audience | null;
  /** Why a Background Worker admits no more work. */
  sealed?: 'completed' | 'failed' | 'cancelled' | null;
  /** The Producer Epoch. It rises whenever the lane changes hands. */
  epoch: number;
  /** The Submission that holds the lane. */
  laneHolder: string | null;
  lastPosition: number;
  lastOffset: number;
  lastHash: string;
  /** For a fork: the Thread that it is a copy of, and the summary of the first input that it copied. */
  forkedFrom?: string | null;
  inheritedSummary?: string | null;
  createdAt: string;
  /** When it last got a message. It is indexed, which `updatedAt` is not, because that changes with every append. */
  activeAt: string;
  updatedAt: string;
}

export interface EventRow {
  tenant: string;
  threadId: string;
  offset: number;
  stream: string;
  seq: number;
  type: string;
  batchId: string;
  batchIndex: number;
  schemaVersion: number;
  /** The SHA-256 of the previous record's hash and this one's body. */
  hash: string;
  body: JsonText;
}

export interface SubmissionRow {
  tenant: string;
  id: string;
  threadId: string;
  /** Its place in the Thread's FIFO lane. */
  position: number;
  agentId: string;
  principalId: string;
  principal: JsonText;
  delivery: Delivery;
  model: string | null;
  idempotencyKey: string | null;
  bodyDigest: string;
  registrationDigest: string;
  summary: string;
  status: SubmissionStatus;
  /** The epoch under which it last held the lane. Null until its Run starts. */
  epoch: number | null;
  /** The Submission whose Run claimed it. */
  hostId: string | null;
  /** Its Thread's Parent Link, so that a Run needs no other row. */
  link?: JsonText | null;
  /** For work that an agent caused: the Run that it all began with, and the messages since. */
  treeId?: string | null;
  hops?: number | null;
  /** The ids of its Run's OpenTelemetry span, if its admission was traced. */
  span?: JsonText | null;
  /** For each Turn, call or Step that is being retried, what is held against it if its worker is lost. */
  suspicion?: JsonText | null;
  /** The abort intent: who asked. */
  abortedBy: string | null;
  acceptedAt: string;
  settledAt: string | null;
  /** For operators only: the stack and causes behind a failure. */
  diagnostics: JsonText | null;
  settlement: JsonText | null;
  /** From the Settlement, to look Submissions up by. PostgreSQL gives the duration as text. */
  outcome?: Settlement['outcome'] | null;
  failureCode?: string | null;
  durationMs?: number | string | null;
  /** The failed Submission that it goes on from, and the one that goes on from it. */
  retryOf?: string | null;
  retriedBy?: string | null;
}

export interface RequestRow {
  tenant: string;
  id: string;
  threadId: string;
  rootId: string;
  /** The owner of its tree. */
  ownerId: string;
  submissionId: string;
  callId: string;
  kind: RequestKind;
  /** The role that its answerer needs, if its tool named one. */
  role: string | null;
  /** Set if its call or its Thread is for staff. */
  audience?: Audience | null;
  status: RequestStatus;
  openedAt: string;
  /** When the log took its response. An answered Unknown Outcome stays unclosed until its deadline. */
  closedAt: string | null;
  detail: JsonText;
  response: JsonText | null;
  evidence: JsonText | null;
}

export interface OutboxRow {
  tenant: string;
  id: string;
  kind: string;
  queue: string | null;
  position: number;
  pool: string;
  /** The tries that have failed. A lost process uses up none. */
  attempts: number;
  /** Of a kind that runs the config's code: the latest tries that were lost with their process, and the one under way. */
  losses: number;
  /** When the pause after a failure ends, or the lease of the process that is running it. */
  dueAt: string;
  message: JsonText;
}

export interface BusinessKeyRow {
  tenant: string;
  /** The digest of the tool's name and the key. */
  id: string;
  callId: string;
  /** Until then, the call that holds the key may still be running. */
  deadline: string;
  result: JsonText | null;
}

/** A feature that brings tables of its own adds them by augmenting this interface. */
export interface Tables {
  perdureMeta: { name: string; value: string };
  threads: ThreadRow;
  events: EventRow;
  submissions: SubmissionRow;
  /** Apart from `submissions`, whose rows are rewritten as their status changes. */
  inputs: { tenant: string; submissionId: string; threadId: string; body: JsonText };
  requests: RequestRow;
  outbox: OutboxRow;
  businessKeys: BusinessKeyRow;
  blobs: { tenant: string; threadId: string; id: string; body: JsonText };
  checkpoints: { tenant: string; threadId: string; version: number; digest: string; body: JsonText };
  /** Inputs and answers, case-folded in code because SQLite and PostgreSQL fold case differently. */
  searchTexts: {
    id: Generated<number>;
    tenant: string;
    threadId: string;
    text: string;
    isIndexed: Generated<number>;
  };
  /** A model has a row only while it is backed off. Its limits are the deployment's, so the row has no tenant. */
  modelBackoffs: { model: string; state: JsonText };
}

export type Database = Kysely<Tables>;
