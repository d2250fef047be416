import type { Duration } from '../duration.js';
import type { LanguageModel } from 'ai';
import type { AgentEntry } from '../agents/agent.js';
import type { Price } from '../policy/prices.js';
import type { RunContext, ToolContext } from '../tools/tool.js';
import type { FrontDoorOptions } from './front-door.js';

/** Decides one Tool Call. `true` allows it; `false`, or a reason for the model to read, refuses it. */
export type Authorize = (
  call: { tool: string; input: unknown },
  ctx: ToolContext,
) => boolean | string | Promise<boolean | string>;

/** Whether a Run may know of a tool at all. One that is hidden can be neither found nor called. */
export type Visibility = (tool: string, ctx: RunContext) => boolean | Promise<boolean>;

/** Temporal's `PayloadCodec`. */
export interface PayloadCodec {
  encode(payloads: never[]): Promise<unknown[]>;
  decode(payloads: never[]): Promise<unknown[]>;
}

export interface TemporalOptions {
  /** Default: `PERDURE_TASK_QUEUE`, else a name that belongs to the database, so that deployments never mix. */
  taskQueue?: string;
  /** Encrypts or compresses what enters history. */
  payloadCodecs?: PayloadCodec[];
  /** `false` keeps all text of conversations out of history. Default `true`: the first 80 characters. */
  previews?: boolean;
  /**
   * How long a worker may be silent before its work goes to others, from 2 s to 30 s. Default: `PERDURE_WORKER_TIMEOUT`,
   * else 5 s. A longer one rides out longer stalls, and resumes Runs later after a crash.
   */
  workerTimeout?: Duration;
}

export interface CoreConfig<Agents extends AgentEntry = AgentEntry> extends FrontDoorOptions {
  agents: readonly Agents[];
  /** Default: from `OPENAI_API_KEY`, `OPENAI_BASE_URL` and `PERDURE_MODEL`. */
  model?: LanguageModel;
  /** Asked after a model's first transient failure, on spent quota, and while that model is backed off. */
  fallbackModel?: LanguageModel;
  /** Models that a Submission may choose by name. */
  models?: Record<string, LanguageModel>;
  /** By model id. */
  prices?: Record<string, Price>;
  /** Runs for every Tool Call before its batch starts, and again after any wait. */
  authorize?: Authorize;
  /** Runs for each of an agent's tools in every Attempt. Default: all are visible. */
  isToolVisible?: Visibility;
  /** Stamped on every event. Default: a digest of the agents' version declarations. */
  version?: string;
  temporal?: TemporalOptions;
}
