import { sql, type Generated } from 'kysely';
import type { JsonText } from '../../store/database/tables.js';
import { lockName, type Transaction } from '../../store/store.js';
import type { RememberingRef } from '../../workflows/features/remember.js';
import type { NamespaceRef } from './access.js';
import type { RememberingStatus } from './schemas.js';

export interface DocumentRow extends NamespaceRef {
  id: string;
  definition: string;
  scope: string;
  revision: number;
  /** An `empty` one keeps its revision, so that no conditional write mistakes it for an earlier one. */
  state: 'active' | 'empty' | 'withdrawn';
  updatedAt: string;
  /** The profile of the Semantic memory index that has this revision, or "". */
  indexProfile: string;
  indexDueAt: string;
  indexFailures: number;
  metadata: JsonText;
  content: JsonText;
}

/** A passage as an index has it. It may be stale, so it is checked against the document. */
export interface Candidate {
  documentId: string;
  revision: number;
  startByte: number;
  endByte: number;
}

export interface IntentRow extends NamespaceRef {
  id: string;
  definition: string;
  scope: string;
  source: string;
  sourceRevision: number;
  target: string;
  digest: string;
  status: RememberingStatus;
  /** A failed intent that is asked for again gets a new one. */
  workflowId: string;
  /** Rises with every change, so that of two attempts at a stage only one counts. */
  step: number;
  failures: number;
  /** The retries of this stage that were lost with their worker, and the one under way. */
  losses: number;
  conflicts: number;
  unsupported: number;
  revision: number | null;
  error: string | null;
  createdAt: string;
  /** These three hold content, and are emptied when the intent ends. */
  admitted: JsonText | null;
  proposal: JsonText | null;
  prepared: JsonText | null;
}

export const NO_TEXT = { admitted: null, proposal: null, prepared: null };

declare module '../../store/database/tables.js' {
  interface Tables {
    memoryDocuments: DocumentRow;
    memoryReceipts: NamespaceRef & { id: string; digest: string; documentId: string; revision: number };
    memoryContributions: NamespaceRef & { documentId: string; source: string };
    memoryPassages: NamespaceRef & Candidate & { id: Generated<number>; terms: string };
    memoryVectors: NamespaceRef & Candidate & { scope: string; profile: string; embedding: unknown };
    memoryIntents: IntentRow;
    /** Revisions of the source up to `through` are suppressed. */
    memoryFences: NamespaceRef & { source: string; scope: string; through: number };
  }
}

declare module '../../store/commits.js' {
  interface CommitNames {
    memory: `memory_${'write' | 'withdraw' | 'suppress' | 'index_claim' | 'index' | 'reindex'}`;
    remembering: `remembering_${'intent' | 'proposal' | 'prepare' | 'write' | 'failure' | 'losses'}`;
  }
}

declare module '../../store/outbox/outbox.js' {
  interface OutboxMessages {
    start_remembering: RememberingRef & { workflowId: string };
  }
}

/** Every change to a namespace holds this until it commits. A Thread's lock, if needed, is taken first. */
export const lockNamespace = (tx: Transaction, { tenant, namespace }: NamespaceRef) =>
  lockName(tx, 'memory', tenant, namespace);

/** For `where`. */
export const inNamespace = ({ tenant, namespace }: NamespaceRef) =>
  sql<boolean>`tenant = ${tenant} and namespace = ${namespace}`;
