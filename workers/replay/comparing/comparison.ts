import { storedJson } from '../../../shared/json.js';
import type { ThreadEvent } from '../../../shared/trace/events.js';
import type { SubmissionRow } from '../../../store/database/tables.js';
import { settlementOf } from '../../../store/submissions/ledger.js';
import { runsIn, type LoggedRun } from '../recording/logged-runs.js';
import type { Recording } from '../recording/read-export.js';
import type { ReplaySettings } from './options.js';
import type { ReplayDifference } from '../report/types.js';
import { CallMatcher } from './call-matcher.js';
import { changeFinder, type ChangeFinder } from './changes.js';
import { requestComparer, type RequestComparer } from './compare-requests.js';
import {
  compareBlockedAnswer,
  compareJoined,
  compareOutcome,
  compareOutput,
  compareTurns,
  compareWording,
} from './compare-runs.js';

/** What became of a Run in the replay. */
export interface ReplayedRun {
  /** Its ledger row, if it came to a Settlement by itself. */
  settled?: SubmissionRow;
  /** The difference that kept it from going on. */
  haltedFor?: ReplayDifference;
  /** Whether today's agent has an output schema. */
  isStructured: boolean;
}

/** A recording beside its replay, whose log grows in `replayed`. */
export class Comparison {
  readonly runs: Map<string, LoggedRun>;
  readonly matcher: CallMatcher;
  private readonly findChange: ChangeFinder;
  private readonly compareRequests: RequestComparer;

  constructor(
    recording: Recording,
    private readonly replayed: ThreadEvent[],
    private readonly settings: ReplaySettings,
  ) {
    this.runs = runsIn(recording.events);
    this.findChange = changeFinder(settings.ignore);
    const calls = [...this.runs.values()].flatMap((run) => run.calls);
    this.matcher = new CallMatcher(recording, calls, this.findChange);
    this.compareRequests = requestComparer(recording, replayed, this.findChange);
  }

  async firstDifference(
    run: LoggedRun,
    { settled, haltedFor, isStructured }: ReplayedRun,
  ): Promise<ReplayDifference | undefined> {
    const { matcher, findChange, settings } = this;
    const after = runsIn(this.replayed).get(run.id);
    const settlement = (settled && settlementOf(settled)) ?? undefined;
    const cause = storedJson<string>(settled?.diagnostics)?.split('\n', 1)[0];
    const outcome = compareOutcome(run, settlement, cause);
    const hasRecordedTurns = after && settings.model === 'recorded';
    return (
      (hasRecordedTurns ? await compareTurns(run, after, this.compareRequests) : undefined) ??
      matcher.reorderedEffect(run) ??
      haltedFor ??
      // A failure explains the effects that are missing after it.
      (settlement?.failure && outcome) ??
      matcher.missingEffect(run) ??
      outcome ??
      (after && compareBlockedAnswer(run, after)) ??
      (after && compareJoined(run, after)) ??
      compareOutput(run, settlement, { isStructured, findChange }) ??
      (after && settings.strict ? compareWording(run, after, findChange) : undefined)
    );
  }
}
