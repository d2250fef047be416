import { setMaxListeners } from 'node:events';

import type { ResolvedAgent } from '../../shared/agents/resolve-agent.js';
import { actingAgent } from '../../shared/agents/specialist.js';
import type { Principal } from '../../shared/identity.js';
import type { Mirrored, RunRef } from '../../shared/runs/protocol.js';
import type { RunState } from '../../shared/runs/run-state.js';
import { specialistsOf, type ThreadState } from '../../shared/runs/thread-state.js';
import { linkIn, narrowed } from '../../shared/subagents/parent-link.js';
import type { ResolvedTool } from '../../shared/agents/resolve-tool.js';
import type { RunContext, ToolContext } from '../../shared/tools/tool.js';
import type { AttemptContext } from '../../shared/tools/toolkit.js';
import type { EventDraft } from '../../shared/trace/events.js';
import type { CommitName } from '../../store/commits.js';
import type { SubmissionRow, Database } from '../../store/database/tables.js';
import { getSubmissionWithHead } from '../../store/submissions/ledger.js';
import { withThread, type Batch, type LockedThread } from '../../store/threads/locked-thread.js';
import { cachedThreadState, readThreadState } from '../../store/threads/thread-state.js';
import { RetryLater, type ActivityScope, type Runtime } from '../runtime.js';
import { visibleTools } from './visible-tools.js';
import { ANY_PLACE, type Place, type Task } from '../place.js';
import { throughOutages } from './through-outages.js';
import { mirrorOf } from './mirror.js';
import { diagnose, RunFailure, userHook } from './run-failure.js';
import { watchLedger } from './watch-ledger.js';
import type { ToolHost } from '../host.js';
import type { Policy } from '../../shared/policy/policy.js';
import type { Registry } from '../../shared/config/registry.js';
import type { LogReader } from '../../shared/context/recall.js';
import { logReader } from '../../store/threads/log-reader.js';
import type { CallState } from '../../shared/runs/call-state.js';
import { siteOf } from '../../store/tools/call-results.js';
import type { TokenUsage } from '../../shared/models/model-call.js';
import { costOf } from '../../shared/policy/prices.js';

const OTHER_WORKER_MS = 1000;

/**
 * One activity's view of a Run: a snapshot of its ledger row and log, and the means to append under its Producer Epoch.
 */
export class Attempt implements ToolHost {
  submission!: SubmissionRow;
  thread!: ThreadState;
  /** The Thread is known to have no later Submission, so none can be joining this Run. */
  isLatest = false;
  /** What it has committed. */
  readonly batches: Batch[] = [];
  /** A model has been paid since the snapshot, so commits wait out an outage and nothing is bought again. */
  holdsReply = false;
  private readonly cleanups: (() => unknown)[] = [];
  private readonly holds: Promise<unknown>[] = [];
  private closed = false;
  private specialists: string[] = [];
  private narrowedAgent?: ResolvedAgent;
  private builtServices?: Promise<unknown>;
  private builtTools?: Promise<ReadonlyMap<string, ResolvedTool>>;
  private runEnd?: AbortController;

  private constructor(
    readonly runtime: Runtime,
    readonly ref: RunRef,
    readonly scope: ActivityScope,
    readonly place: Place,
  ) {}

  /** Runs `work` in a new Attempt, and adds what it committed to its verdict. */
  static async make<Verdict extends object>(
    runtime: Runtime,
    { tenant, runId, callId, step }: RunRef & Task,
    scope: ActivityScope,
    work: (attempt: Attempt) => Promise<Verdict>,
  ): Promise<Verdict & Mirrored> {
    setMaxListeners(0, scope.signal); // Every call of a batch may listen at once.
    const place = runtime.placeFor?.({ callId, step }, scope) ?? ANY_PLACE;
    const attempt = new Attempt(runtime, { tenant, runId }, scope, place);
    let wasCutOff = false;
    try {
      await attempt.refresh();
      await attempt.yieldIfAnothers();
      const verdict = await work(attempt);
      const log = mirrorOf(attempt.batches, runtime.registry.temporal.previews);
      return log.length > 0 ? { ...verdict, log } : verdict;
    } catch (error) {
      wasCutOff = scope.signal.aborted;
      throw error;
    } finally {
      await attempt.close();
      await place.leave(wasCutOff);
    }
  }

  async refresh(): Promise<void> {
    const { store } = this.runtime;
    this.holdsReply = false;
    let read = await getSubmissionWithHead(this.db, this.ref);
    if (read.submission.status !== 'settled' && (await this.place.makeRoom(read.submission)))
      read = await getSubmissionWithHead(this.db, this.ref);
    const { submission, lastHash, lastPosition } = read;
    this.submission = submission;
    if (submission.status === 'settled') return;
    const cached = cachedThreadState(store, submission, lastHash);
    this.thread = cached ?? (await readThreadState(store, submission));
    // A state that was read afterwards may be newer than `lastPosition`.
    this.isLatest = cached !== undefined && lastPosition === submission.position;
    await this.followHandoffs();
  }

  /** After a Hand-off, drops what was built for the agent before. In a rolling deploy, the next may be another worker's. */
  private async followHandoffs(): Promise<void> {
    const specialists = this.run?.specialists ?? specialistsOf(this.thread);
    if (specialists.join() === this.specialists.join()) return;
    this.specialists = specialists;
    this.narrowedAgent = undefined;
    this.builtServices = undefined;
    this.builtTools = undefined;
    const missing = specialists.find((id) => !this.registry.agents.has(id));
    if (missing && !this.submission.abortedBy && (await this.runtime.hasWorkerFor?.(missing)))
      throw new RetryLater('Waiting for a worker that has the agent', OTHER_WORKER_MS);
  }

  /**
   * Leaves the Run to another worker if this one lacks its agent. An aborted Run needs no agent, so any worker ends it.
   */
  private async yieldIfAnothers(): Promise<void> {
    const { agentId, status, abortedBy } = this.submission;
    if (this.registry.agents.has(agentId) || status === 'settled' || abortedBy) return;
    if (await this.runtime.leavesToOthers?.(agentId))
      throw new RetryLater('Waiting for a worker that has the agent', OTHER_WORKER_MS);
  }

  /** Undefined before the Run's input is in the log, and once it has settled. */
  get run(): RunState | undefined {
    return this.submission.status === 'settled' ? undefined : this.thread.runs[this.ref.runId];
  }

  /** The agent that callers address. */
  get firstAgent(): ResolvedAgent {
    const { agentId } = this.submission;
    const agent = this.registry.agents.get(agentId);
    if (!agent)
      throw new RunFailure('agent_not_registered', `No worker has the agent "${agentId}"`, { mayPass: true });
    return agent;
  }

  /** The agent as it runs: after any Hand-offs, and within its Parent Link. */
  get agent(): ResolvedAgent {
    this.narrowedAgent ??= narrowed(
      actingAgent(this.registry.agents, this.firstAgent, this.specialists),
      linkIn(this.submission.link),
    );
    return this.narrowedAgent;
  }

  get backend(): ToolHost['backend'] {
    return this.runtime;
  }

  get policy(): Policy {
    return this.agent.policy;
  }

  get db(): Database {
    return this.runtime.store.db;
  }

  get registry(): Registry {
    return this.runtime.registry;
  }

  get log(): LogReader {
    return logReader(this.db, this.submission);
  }

  get context(): RunContext {
    const { tenant, principal, threadId, id } = this.submission;
    const agentId = this.specialists.at(-1) ?? this.submission.agentId;
    return { tenant, principal: JSON.parse(principal) as Principal, agentId, threadId, submissionId: id };
  }

  /** A call of the open batch. */
  callWith(callId: string) {
    return this.run?.calls.find(({ id }) => id === callId);
  }

  siteOf(call: CallState) {
    return siteOf(this.submission, call);
  }

  costOf(model: string, usage: TokenUsage | null) {
    return costOf(usage, this.registry.prices.get(model));
  }

  /** Appends one event of this Run outside the conversation, under an id of its own. */
  async appendAside(name: CommitName, id: string, event: EventDraft) {
    await this.commit(name, (thread) => thread.append(id, { runId: this.ref.runId, ...event }));
  }

  /** One transaction on the Thread. Its appends are refused if the lane has changed hands since the snapshot. */
  async commit<Result>(name: CommitName, work: (thread: LockedThread) => Promise<Result>): Promise<Result> {
    const { epoch } = this.submission;
    const write = () =>
      withThread(this.runtime.store, name, this.submission, async (thread) => {
        thread.producerEpoch = epoch;
        return [await work(thread), thread.batches] as const;
      });
    const isWanted = () => !this.scope.signal.aborted;
    const [result, batches] = await (this.holdsReply
      ? throughOutages(this, 'reply', write, isWanted)
      : write());
    this.batches.push(...batches);
    return result;
  }

  /**
   * Appends to the conversation at the snapshot's position. If another Attempt got there first, its batch
   * stands, `alsoDo` is skipped, and the next `refresh` shows what it wrote.
   */
  appendRoot(name: CommitName, events: EventDraft[], alsoDo?: (thread: LockedThread) => Promise<unknown>) {
    const { runId } = this.ref;
    const id = `${runId}/${this.run?.position ?? 0}`;
    const drafts = events.map((event) => ({ ...event, runId }));
    return this.commit(name, async (thread) => {
      if ((await thread.append(id, ...drafts)).inserted) await alsoDo?.(thread);
    });
  }

  services(): Promise<unknown> {
    const { attempt } = this.agent;
    this.builtServices ??= userHook('`attempt` hook', () => attempt?.(this.hookContext()), true);
    return this.builtServices;
  }

  /** Every visible tool that has a handler, those of dynamic toolkits included. */
  tools(): Promise<ReadonlyMap<string, ResolvedTool>> {
    const list = () => visibleTools(this, () => this.hookContext());
    this.builtTools ??= userHook('toolkit or `isToolVisible` hook', list, true);
    return this.builtTools;
  }

  /**
   * Fires only when the Run itself is aborted or settled. A handler with effects is not interrupted because
   * its worker drains or missed a heartbeat: finishing is what tells us the outcome.
   */
  get runEnded(): AbortSignal {
    if (this.runEnd) return this.runEnd.signal;
    const controller = new AbortController();
    this.runEnd = controller;
    const watch = () =>
      this.closed || this.cleanups.push(watchLedger(this.runtime.store, this.ref, controller));
    if (this.scope.signal.aborted) watch();
    else this.scope.signal.addEventListener('abort', watch, { once: true });
    return controller.signal;
  }

  /** Keeps this Attempt's services open, after its activity has returned, until `work` ends. */
  outlive(work: Promise<unknown>): void {
    this.holds.push(work.catch((error: unknown) => this.warn('A late result could not be recorded', error)));
  }

  warn(message: string, error: unknown): void {
    this.runtime.logger.warn({ ...this.ref, error: diagnose(error) }, message);
  }

  private hookContext(): AttemptContext {
    return {
      ...this.context,
      host: () => this,
      signal: this.runEnded,
      defer: (cleanup) => void this.cleanups.unshift(cleanup),
    };
  }

  private async close(): Promise<void> {
    const cleanUp = async () => {
      this.closed = true;
      for (const cleanup of this.cleanups)
        await Promise.resolve()
          .then(cleanup)
          .catch((error: unknown) => this.warn('A cleanup failed', error));
    };
    if (this.holds.length === 0) return cleanUp();
    const { stragglers } = this.runtime;
    const straggler: Promise<void> = Promise.all(this.holds)
      .then(cleanUp)
      .finally(() => stragglers.delete(straggler));
    stragglers.add(straggler);
  }
}

/** The whole Attempt, for the core's own tools. A feature gets `ctx.host()` alone. */
export const attemptOf = (ctx: ToolContext): Attempt => ctx.host() as Attempt;
