import type { Client } from '@temporalio/client';
import type { LanguageModel } from 'ai';
import type { Json } from '../shared/json.js';
import type { ModelReply, ToolDeclaration } from '../shared/models/model-call.js';
import type { Policy } from '../shared/policy/policy.js';
import type { CallState } from '../shared/runs/call-state.js';
import type { ThreadState } from '../shared/runs/thread-state.js';
import type { ResolvedTool } from '../shared/agents/resolve-tool.js';
import type { RunContext } from '../shared/tools/tool.js';
import type { EventDraft, ThreadEvent, UsedDocument } from '../shared/trace/events.js';
import type { ReachedCap } from '../shared/trace/settlement.js';
import type { Backend } from '../store/backend.js';
import type { SubmissionRow } from '../store/database/tables.js';

export type RecordedTool = ToolDeclaration & { isReadonly: boolean };

/** What a feature works with. The ephemeral runtime has no `temporal`. */
export interface Host extends Backend {
  temporal?: { client: Client; taskQueue: string };
  /** In a replay, for a toolkit that cannot list its tools: the recorded ones whose names begin with `<toolkit>_`. */
  recordedTools?: (toolkit: string, run: ToolHost) => RecordedTool[];
}

/** All that a feature's tools and hooks see of their Run. They read it, and only the core changes it. */
export interface ToolHost {
  /** For the feature's own tables and settings. */
  readonly backend: Host;
  readonly context: RunContext;
  readonly policy: Policy;
  readonly thread: Pick<ThreadState, 'conversation' | 'offset'>;
  /** `calls` is the open Tool Batch. */
  readonly run: { calls: readonly CallState[] } | undefined;
  /** Every tool that the Run may see. */
  tools(): Promise<ReadonlyMap<string, ResolvedTool>>;
  warn(message: string, error: unknown): void;
}

// `host` is a function, so that logging a context does not print the config and its secrets.
declare module '../shared/tools/tool.js' {
  interface ToolContext {
    /** @internal */
    host: () => ToolHost;
  }
}
declare module '../shared/tools/toolkit.js' {
  interface AttemptContext {
    /** @internal */
    host: () => ToolHost;
  }
}

/** One activity of a Tool Call: a try of its handler, or of one Step. */
export interface ToolWork {
  submission: SubmissionRow;
  call: CallState;
  step: string | undefined;
  /** The events that the activity has committed so far. */
  committed: () => ThreadEvent[];
}

/** Where a feature takes part in every Run. */
export interface RunHooks {
  /** Events to append before the model is asked. It is asked again until it gives none. */
  beforeTurn?(host: ToolHost): Promise<EventDraft[]>;
  /** Asked before a Turn, and before a tool's own model call. */
  reachedCap?(host: ToolHost): Promise<ReachedCap | undefined>;
  /** The documents that another Thread has recalled and repeats in `said`, or without `said` may have repeated. */
  recalledBy?(host: ToolHost, threadId: string, said?: Json): Promise<UsedDocument[]>;
  aroundModelCall?(
    submission: SubmissionRow,
    model: LanguageModel,
    call: () => Promise<ModelReply>,
  ): Promise<ModelReply>;
  aroundToolCall?<Result>(work: ToolWork, run: () => Promise<Result>): Promise<Result>;
}
