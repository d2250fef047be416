/**
 * What passes between `runAgent`, in a user's workflow, and Perdure's workers. It is in users' histories, and either
 * side may be upgraded first: add optional fields here, and change none.
 */
import type { Principal } from '../../shared/identity.js';
import type { Json } from '../../shared/json.js';
import type { Settlement } from '../../shared/trace/settlement.js';

/** Its argument is the id of a Submission that has settled. */
export const SETTLED_SIGNAL = 'perdure-settled';

/** For a value that goes into a history. Temporal takes 2 MB, and a codec needs room. */
export const MAX_PAYLOAD_BYTES = 2 ** 20;

export const isTooLarge = (value: unknown): boolean =>
  new TextEncoder().encode(JSON.stringify(value)).length > MAX_PAYLOAD_BYTES;

export interface AgentCall {
  agent: string;
  input: unknown;
  tenant?: string;
  principal?: Principal;
  threadId?: string;
  model?: string;
  idempotencyKey?: string;
}

/** Where a call stands in its workflow. */
export interface CallPlace {
  /** How many equal calls came before it in this execution. */
  repeat: number;
  attempt: number;
  firstRunId: string;
  previousRunId?: string;
}

export interface SubmissionRef {
  tenant: string;
  submissionId: string;
  threadId: string;
}

/** A completed Run, as far as it enters the workflow's history. The API has the rest, such as its citations. */
export interface AgentResult<Output = Json> extends Pick<Settlement, 'finishReason' | 'usage' | 'files'> {
  output: Output;
  submissionId: string;
  threadId: string;
}

export type Ending =
  | { result: AgentResult }
  | { error: { type: 'AgentRefused' | 'AgentFailed' | 'AgentAborted'; code: string; message: string } };

export interface AgentCallActivities {
  /** With no `ending`, the workflow is sent the signal once the Submission has settled. */
  submitToAgent(call: AgentCall, place: CallPlace): Promise<{ submission?: SubmissionRef; ending?: Ending }>;
  /** Null while it has not settled. */
  readAgentResult(submission: SubmissionRef): Promise<Ending | null>;
  abortAgent(submission: SubmissionRef): Promise<void>;
}
