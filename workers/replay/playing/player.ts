import type { LanguageModel } from 'ai';
import type { RecordedTool, RunHooks, ToolHost, ToolWork } from '../../../activities/host.js';
import type { Registry } from '../../../shared/config/registry.js';
import { PerdureError } from '../../../shared/errors.js';
import { SILENT } from '../../../shared/logger.js';
import type { ModelReply } from '../../../shared/models/model-call.js';
import type { EventDraft, EventOf, ThreadEvent } from '../../../shared/trace/events.js';
import { settlementOf } from '../../../store/submissions/ledger.js';
import type { LockedThread } from '../../../store/threads/locked-thread.js';
import type { Match } from '../comparing/call-matcher.js';
import { Comparison } from '../comparing/comparison.js';
import { wasCutShort, type LoggedRun } from '../recording/logged-runs.js';
import { splitPast } from '../recording/past.js';
import type { Recording } from '../recording/read-export.js';
import { replyOf, summaryOf } from '../recording/recorded-replies.js';
import { toolsOfferedAt } from '../recording/recorded-tools.js';
import { scenesOf, type Scene } from '../recording/scenes.js';
import { answeredWithCitations } from '../recording/subagents.js';
import type { Spending } from './spending.js';
import type { ReplayDifference } from '../report/types.js';
import { copyCall, copyPast } from './copy-events.js';
import { Gatekeeper, type GateContext } from './gatekeeper.js';
import { admissionOf } from './inputs.js';
import { replayedRewind, replayedWithdrawal } from './offsets.js';
import { Stage } from './stage.js';
import { mayRunLive, NEEDS_DEPLOYMENT, originalOf, RECORDED_SUMMARIES } from './stand-ins.js';
import { Steering } from './steering.js';

/** What all the tries of one replay share. */
export interface ReplayContext extends GateContext {
  /** With stand-ins for its tools. */
  registry: Registry;
  spending: Spending;
  signal: AbortSignal;
  /** The toolkits that could not list their tools. */
  unlisted: Set<string>;
}

export interface Played {
  difference?: ReplayDifference;
  /** The replay's log. */
  events: ThreadEvent[];
}

/** Failures that say nothing of the config's behaviour. */
const OUTAGES = ['model_auth', 'model_quota', 'model_unavailable'];

/** Plays one recording to today's config, once, as far as its first difference. */
export class Player {
  private stage!: Stage;
  private readonly events: ThreadEvent[] = [];
  private readonly comparison: Comparison;
  private readonly steering: Steering;
  private readonly gatekeeper: Gatekeeper;
  /** The Run that has the Thread, and the offset in the recording before which its results are known. */
  private run!: LoggedRun;
  private horizon = 0;
  /** The matches that may have yet to get some of their recorded events. */
  private open: Match[] = [];
  private withdrawals: EventOf<'withdrawn'>[];
  /** Why the Run was halted in this scene. With `recorded-end`, the recording has no more of it. */
  private haltedFor?: ReplayDifference | 'cost-cap' | 'recorded-end';

  constructor(
    private readonly recording: Recording,
    private readonly context: ReplayContext,
  ) {
    this.comparison = new Comparison(recording, this.events, context.settings);
    this.steering = new Steering(context.settings.model === 'live');
    this.gatekeeper = new Gatekeeper(recording, context);
    this.withdrawals = recording.events.filter((event) => event.type === 'withdrawn');
  }

  /** Undefined if the cost cap or the signal stopped it. */
  async play(): Promise<Played | undefined> {
    const { events, recording } = this;
    const { registry, settings, signal } = this.context;
    this.stage = await Stage.open(recording, {
      registry: { ...registry, authorize: this.gatekeeper.authorize },
      signal,
      logger: settings.logger ?? SILENT,
      hooks: this.hooks(),
      recordedTools: (toolkit, host) => this.recordedTools(toolkit, host),
      onAppend: (thread, batch) => this.appended(thread, batch),
    });
    try {
      const { past, own } = splitPast(recording.events);
      await this.stage.write((thread) => copyPast(thread, past, recording));
      for (const scene of scenesOf(own, this.comparison.runs)) {
        await this.playScene(scene);
        if (this.haltedFor === 'cost-cap' || signal.aborted) return undefined;
        const difference = 'run' in scene ? await this.closeScene(scene) : undefined;
        if (difference) return { events, difference };
      }
      return { events };
    } finally {
      await this.stage.close();
    }
  }

  private async playScene(scene: Scene): Promise<void> {
    const { stage } = this;
    this.haltedFor = undefined;
    await this.copyOpenCalls(scene.from);
    if ('event' in scene) {
      await stage.write((thread) => thread.append(`recorded/${scene.from}`, scene.event));
      return;
    }
    const { run } = scene;
    this.run = run;
    this.horizon = Math.min(scene.until, run.end?.offset ?? Infinity);
    await (scene.from === run.input.offset ? this.begin(run) : this.resume(run));
    if (!this.haltedFor) await stage.drive(run.id);
  }

  /** Frees the Thread for the next scene, and compares a Run that has no more of them. */
  private async closeScene({
    run,
    isLast,
  }: Extract<Scene, { run: LoggedRun }>): Promise<ReplayDifference | undefined> {
    const { stage } = this;
    const row = await stage.submission(run.id);
    const settled = row?.settledAt ? row : undefined;
    const failure = settled && settlementOf(settled)?.failure;
    if (failure && OUTAGES.includes(failure.code))
      throw new PerdureError('unavailable', `${failure.code}: ${failure.message}`);
    const haltedFor = typeof this.haltedFor === 'object' ? this.haltedFor : undefined;
    if (!settled && !haltedFor) await this.setAside(run, isLast);
    await stage.dropUnjoined(run.joined.map(({ input }) => input.submissionId));
    if (!isLast && !haltedFor) return undefined;
    const isStructured = this.context.registry.agents.get(this.recording.agent)?.outputSchema !== null;
    return this.comparison.firstDifference(run, { settled, haltedFor, isStructured });
  }

  /** A Run that has not ended by itself parks, or in its last scene ends as it is recorded to have. */
  private setAside(run: LoggedRun, isLast: boolean): Promise<void> {
    if (!isLast || !run.end) return this.stage.park(run.id);
    // Else a Run that is stuck would pass for one that had ended well.
    if (!wasCutShort(run) && this.haltedFor !== 'recorded-end')
      throw new Error(`The Run ${run.id} waits for something that the recording does not have`);
    return this.stage.settle(run.id, run.end.settlement);
  }

  private async begin(run: LoggedRun): Promise<void> {
    const { stage, recording } = this;
    const { input } = run;
    try {
      const admission = await admissionOf(stage.runtime, recording, input);
      for (const joined of run.joined)
        this.steering.add({
          ...joined,
          run,
          admission: await admissionOf(stage.runtime, recording, joined.input),
        });
      const rewind = replayedRewind(input, { recorded: recording.events, replayed: this.events });
      await stage.admit({ ...admission, rewind }, run.id);
    } catch (error) {
      if (!(error instanceof PerdureError)) throw error;
      this.haltedFor = {
        kind: 'input',
        message: `An input is now refused: ${error.message}`,
        submissionId: run.id,
      };
      return;
    }
    // The Sources that another agent cited cannot be looked up again, so its message is taken as it was read.
    if (input.citations?.length && this.events.some(({ type }) => type === 'configured'))
      await stage.write((thread) => thread.append(`${run.id}/0`, input));
  }

  private async resume(run: LoggedRun): Promise<void> {
    const { stage, horizon } = this;
    await stage.resume(run.id);
    await this.copyOpenCalls(horizon);
    const progress = { run, horizon, turns: this.countOf('model_output'), hasAnswered: false };
    await stage.write((thread) => this.steering.admitDue(thread, progress));
  }

  private async copyOpenCalls(horizon: number): Promise<void> {
    for (const match of this.open) await this.copy(match, horizon);
    this.open = this.open.filter(({ recorded }) => (recorded.events.at(-1)?.offset ?? 0) >= horizon);
  }

  private copy(match: Match, horizon: number): Promise<void> {
    const { recording } = this;
    return this.stage.write((thread) => copyCall(thread, match, { recording, horizon }));
  }

  private async appended(thread: LockedThread, batch: ThreadEvent[]): Promise<void> {
    const { run, horizon } = this;
    thread.afterCommit(() => this.events.push(...batch));
    for (const event of batch) {
      if (event.type === 'model_discarded' && !event.probe)
        this.context.spending.add(event.model, event.usage);
      if (event.type !== 'model_output') continue;
      await this.steering.admitDue(thread, {
        run,
        horizon,
        turns: event.turn,
        hasAnswered: event.toolCalls.length === 0,
      });
    }
  }

  /** In the replay of the Run that has the Thread. */
  private countOf(type: ThreadEvent['type']): number {
    return this.events.filter((event) => event.type === type && event.runId === this.run.id).length;
  }

  private halt(why: NonNullable<Player['haltedFor']>): never {
    this.haltedFor = why;
    return this.stage.halt();
  }

  private hooks(): Required<RunHooks> {
    return {
      beforeTurn: (host) => this.beforeTurn(host),
      reachedCap: async () => {
        const { exceeded } = this.run;
        return exceeded && this.countOf('model_output') >= exceeded.afterTurns
          ? exceeded.event.cap
          : undefined;
      },
      recalledBy: async () => [],
      aroundModelCall: (_submission, model, call) => this.modelCall(model, call),
      aroundToolCall: (work, execute) => this.toolCall(work, execute),
    };
  }

  private recordedTools(toolkit: string, host: ToolHost): RecordedTool[] {
    const { registry, unlisted } = this.context;
    unlisted.add(toolkit);
    // An open batch keeps the tools of the Turn that made it.
    const turn = this.countOf('model_output') - (host.run?.calls.length ? 1 : 0);
    const offered = toolsOfferedAt(this.recording.events, this.run.replies[turn]?.offset ?? this.horizon);
    const own = registry.agents.get(host.context.agentId)?.tools;
    return offered.filter(({ name }) => name.startsWith(`${toolkit}_`) && !own?.has(name));
  }

  private async beforeTurn(host: ToolHost): Promise<EventDraft[]> {
    const { run } = this;
    const { matcher } = this.comparison;
    for (const [name, tool] of await host.tools()) matcher.tools.set(name, originalOf(tool));
    const turns = this.countOf('model_output');
    const mayCatchUp = this.context.settings.model === 'live' && matcher.unmadeEffects(run).length > 0;
    if (wasCutShort(run) && turns >= run.replies.length && !mayCatchUp) this.halt('recorded-end');

    // What was withdrawn from Memory leaves the replay's prompts where it left the recorded ones.
    const due = this.withdrawals.filter(
      ({ offset }) => offset < (run.replies[turns]?.offset ?? this.horizon),
    );
    this.withdrawals = this.withdrawals.slice(due.length);
    const logs = { recorded: this.recording.events, replayed: this.events };
    return due.map((event) => replayedWithdrawal(event, logs, matcher.matches));
  }

  private async modelCall(model: LanguageModel, call: () => Promise<ModelReply>): Promise<ModelReply> {
    const { run } = this;
    const { settings, spending } = this.context;
    if (settings.model === 'live')
      return spending.reachedCap() ? this.halt('cost-cap') : spending.charged(model, call);
    if (model === RECORDED_SUMMARIES) return summaryOf(run.summaries[this.countOf('compaction')]);
    const turns = this.countOf('model_output');
    if (run.replies[turns]) return replyOf(run.replies[turns]);
    const last = this.events.at(-1);
    const why = last?.type === 'notice' ? `, after this notice: ${last.text}` : '';
    const message = `The model is asked for Turn ${turns + 1}, which the recording lacks${why}`;
    return this.halt({ kind: 'request', message, submissionId: run.id });
  }

  /** Every Tool Call passes here. `execute` reaches a handler only where its stand-in has kept one. */
  private async toolCall<Result>({ call }: ToolWork, execute: () => Promise<Result>): Promise<Result> {
    const { run } = this;
    const { matcher } = this.comparison;
    const tool = matcher.tools.get(call.name)!;
    if (tool.selfContained) return execute();
    const match = matcher.match(run, call, this.countOf('model_output'));
    if (!match) {
      const lacking = matcher.explain(run, call);
      if (matcher.isEffect(call) || !mayRunLive(tool, this.context.settings)) this.halt(lacking);
      return this.liveRead(execute, lacking);
    }
    const difference = await this.gatekeeper.differenceIn(match);
    if (difference) this.halt(difference);
    if (tool.handsTo && match.recorded.result?.error === null) return execute();
    // A read may take its result from another Run, which is known whatever the horizon.
    await this.copy(match, match.recorded.runId === run.id ? this.horizon : Infinity);
    this.open.push(match);
    // Such an answer is made from the child's own log, which is not replayed.
    if (answeredWithCitations(run, match.recorded)) this.halt('recorded-end');
    return {} as Result;
  }

  private async liveRead<Result>(execute: () => Promise<Result>, lacking: ReplayDifference): Promise<Result> {
    const verdict = await execute();
    const result = this.events.findLast((event) => event.type === 'effect_result');
    if (result?.error?.includes(NEEDS_DEPLOYMENT))
      this.halt({ ...lacking, message: `${lacking.message}. ${NEEDS_DEPLOYMENT}` });
    return verdict;
  }
}
