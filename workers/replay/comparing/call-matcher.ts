import type { ResolvedTool } from '../../../shared/agents/resolve-tool.js';
import { groupBy } from '../../../shared/collections.js';
import { isJsonObject, mapStrings, partOf, type Json } from '../../../shared/json.js';
import type { CallState } from '../../../shared/runs/call-state.js';
import { rejectionOf, type LoggedCall, type LoggedRun } from '../recording/logged-runs.js';
import type { Recording } from '../recording/read-export.js';
import { isReadingSubagent } from '../recording/subagents.js';
import type { ReplayDifference } from '../report/types.js';
import { describeChange, shown, type Change, type ChangeFinder } from './changes.js';

export interface Match {
  recorded: LoggedCall;
  /** The replay's call, with the Run and the Turn that made it. */
  call: CallState;
  runId: string;
  turn: number;
}

const describeCall = (call: Pick<LoggedCall, 'name' | 'arguments'>) =>
  `${call.name}(${shown(call.arguments)})`;

/** Leaves out what a schema filled in, which may be the time or a random id. */
function onlyWritten(read: Json | undefined, written: Json | undefined): Json {
  if (Array.isArray(read) && Array.isArray(written))
    return read.map((item, index) => onlyWritten(item, written[index]));
  if (!isJsonObject(read) || !isJsonObject(written)) return read ?? null;
  return Object.fromEntries(
    Object.keys(written).map((key) => [key, onlyWritten(partOf(read, key), written[key])]),
  );
}

/** A call that was denied, or that failed cleanly, changed nothing. So a replay need not make it. */
const mayHaveActed = ({ result }: LoggedCall) =>
  !result || result.acted || (result.error === null && !result.repeated);

/** Finds for each call of a replay the recorded call whose result it gets. */
export class CallMatcher {
  /** Today's tools that the replay has met, by name. */
  readonly tools = new Map<string, ResolvedTool>();
  readonly matches: Match[] = [];
  private readonly used = new Set<LoggedCall>();
  private readonly recordedIds = new Map<string, string>();
  private readonly byName: Map<string, LoggedCall[]>;
  /** The tools that had effects in the recording. Calling one `readonly` today does not make it safe to run. */
  private readonly hadEffects: Set<string>;
  /** The recorded batch of the last effect that was matched. Reads made after it saw the world as it now would be. */
  private lastEffectAt = 0;

  constructor(
    private readonly recording: Recording,
    private readonly recordedCalls: LoggedCall[],
    private readonly findChange: ChangeFinder,
  ) {
    const accepted = recordedCalls.filter((call) => !rejectionOf(call));
    this.byName = groupBy(accepted, ({ name }) => name);
    const effects = recordedCalls.filter(({ contract }) => contract && !contract.endsWith('readonly'));
    this.hadEffects = new Set(effects.map(({ name }) => name));
  }

  /** A Hand-off counts as an effect, and a question to a person does not. */
  isEffect(call: Pick<LoggedCall, 'name' | 'contract'> | LoggedCall): boolean {
    if ('events' in call && isReadingSubagent(call, this.recording)) return false;
    const tool = this.tools.get(call.name);
    if (!tool) return !call.contract?.endsWith('readonly');
    const acts = tool.execution !== 'readonly' || (this.hadEffects.has(call.name) && !tool.selfContained);
    return tool.handsTo !== undefined || (acts && !tool.answer);
  }

  match(run: LoggedRun, call: CallState, turn: number): Match | undefined {
    const named = this.byName.get(call.name) ?? [];
    const unused = named.filter((each) => each.runId === run.id && !this.used.has(each));
    const isAlike = (each: LoggedCall) => !this.changeIn(each, call);
    const alike = unused.filter(isAlike);
    // Another Run's read may have been cut off by that Run's end.
    const isUsable = ({ runId, result }: LoggedCall) =>
      runId === run.id || result?.error === null || result?.definite;
    const reads = () => named.filter((each) => !this.isEffect(each) && isUsable(each) && isAlike(each));
    const recorded =
      alike.find((each) => each.id === call.id) ??
      alike.find((each) => this.isEffect(each)) ??
      this.freshest(reads(), run) ??
      unused.find((each) => this.isOnlyReworded(each, call));
    if (!recorded) return undefined;
    if (this.isEffect(recorded)) this.lastEffectAt = Math.max(this.lastEffectAt, recorded.batch);
    this.used.add(recorded);
    this.recordedIds.set(call.id, recorded.id);
    const match = { recorded, call, runId: run.id, turn };
    this.matches.push(match);
    return match;
  }

  /** Why a call has no match. */
  explain(run: LoggedRun, call: CallState): ReplayDifference {
    const at = { submissionId: run.id, afterCallId: call.id };
    const isSameCall = (each: LoggedCall) => each.name === call.name && !this.changeIn(each, call);
    const rejected = run.calls.find((each) => rejectionOf(each) && isSameCall(each));
    if (rejected) {
      const message = `${describeCall(call)} would run. In the recording it was refused: ${rejectionOf(rejected)}`;
      return { kind: 'arguments', message, ...at, beforeCallId: rejected.id };
    }
    if (!this.isEffect(call))
      return { kind: 'unrecorded', message: `The recording has no result for ${describeCall(call)}`, ...at };
    const unmade = this.unmadeEffects(run);
    const intended = unmade.find(({ name }) => name === call.name);
    const change = intended && this.changeIn(intended, call);
    if (change)
      return {
        kind: 'arguments',
        message: describeChange(change),
        ...change,
        ...at,
        beforeCallId: intended.id,
      };
    const instead = unmade[0] ? `, where the recording has ${describeCall(unmade[0])}` : '';
    const what = run.calls.some(isSameCall)
      ? 'is called more often than in the recording'
      : 'is a new effect';
    return {
      kind: 'effect',
      message: `${describeCall(call)} ${what}${instead}`,
      ...at,
      beforeCallId: unmade[0]?.id,
    };
  }

  /** The Run's recorded effects that the replay has yet to make. */
  unmadeEffects({ calls }: LoggedRun): LoggedCall[] {
    return calls.filter(
      (call) => !this.used.has(call) && this.isEffect(call) && mayHaveActed(call) && !rejectionOf(call),
    );
  }

  missingEffect(run: LoggedRun): ReplayDifference | undefined {
    const [call] = this.unmadeEffects(run);
    if (!call) return undefined;
    return {
      kind: 'effect',
      message: `${describeCall(call)} is no longer called`,
      submissionId: run.id,
      beforeCallId: call.id,
    };
  }

  /** The effects of one batch have no order among them, in the recording or in the replay. */
  reorderedEffect(run: LoggedRun): ReplayDifference | undefined {
    const effects = this.matches.filter(
      ({ recorded }) => recorded.runId === run.id && this.isEffect(recorded),
    );
    for (const { recorded, call, turn } of effects) {
      const early = effects.find((other) => other.turn < turn && other.recorded.batch > recorded.batch);
      if (!early) continue;
      const message = `${describeCall(early.call)} now comes before ${describeCall(call)}`;
      return {
        kind: 'effect',
        message,
        submissionId: run.id,
        beforeCallId: recorded.id,
        afterCallId: early.call.id,
      };
    }
  }

  /** Arguments are the same if the tool's code would get the same values. */
  private changeIn(recorded: LoggedCall, call: CallState): Change | undefined {
    // A result's handle stands for a call's id, and the replay's calls have their own.
    const asRecorded = (value: Json) => mapStrings(value, (text) => this.recordedIds.get(text) ?? text);
    const path = [call.name];
    const written = asRecorded(call.arguments);
    const read = call.fixed && asRecorded(call.fixed.values);
    if (!this.findChange(path, recorded.read ?? recorded.arguments, read ?? written)) return undefined;
    const change = this.findChange(path, recorded.arguments, written);
    // Release 0.1.0 did not record what a schema read.
    if (change || recorded.read === undefined) return change;
    return this.findChange(path, onlyWritten(recorded.read, written), onlyWritten(read ?? written, written));
  }

  /** Of equal reads, the one with the fewest effects between it and where the replay is, and then the next unused. */
  private freshest(reads: LoggedCall[], run: LoggedRun): LoggedCall | undefined {
    if (reads.length < 2) return reads[0];
    const effects = this.recordedCalls.filter((call) => this.isEffect(call) && mayHaveActed(call));
    const effectsBefore = (offset: number) => effects.filter(({ batch }) => batch < offset).length;
    const made = effectsBefore(this.lastEffectAt + 1);
    const distances = reads.map(({ batch }) => Math.abs(effectsBefore(batch) - made));
    const least = Math.min(...distances);
    const nearest = reads.filter((_, index) => distances[index] === least);
    const next = nearest.find((call) => call.runId === run.id && !this.used.has(call));
    return (
      next ?? nearest.findLast((call) => call.runId === run.id || call.batch < run.input.offset) ?? nearest[0]
    );
  }

  /** A question to a person, and the task of a Subagent that only read, are prose. No model repeats them word for word. */
  private isOnlyReworded(recorded: LoggedCall, call: CallState): boolean {
    if (this.tools.get(call.name)?.answer) return true;
    const isText = ({ input, ...rest }: CallState['arguments']) =>
      typeof input === 'string' && Object.keys(rest).length === 0;
    return (
      isReadingSubagent(recorded, this.recording) && isText(recorded.arguments) && isText(call.arguments)
    );
  }
}
