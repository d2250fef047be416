import type { Admission } from '../../../shared/submissions/submission.js';
import { admitInto } from '../../../store/submissions/admit.js';
import type { LockedThread } from '../../../store/threads/locked-thread.js';
import type { LoggedRun } from '../recording/logged-runs.js';

type Waiting = LoggedRun['joined'][number] & { run: LoggedRun; admission: Admission };

/** How far a Run has come. Only inputs before the offset `horizon` may join it yet. */
export interface Progress {
  run: LoggedRun;
  horizon: number;
  turns: number;
  hasAnswered: boolean;
}

/** The recorded inputs that joined a Run under way, until it is their time. */
export class Steering {
  private waiting: Waiting[] = [];

  constructor(private readonly isLive: boolean) {}

  add(waiting: Waiting): void {
    this.waiting.push(waiting);
  }

  /** An input comes after as many Turns as it did. But with a live model a follow-up waits for the answer, and an early answer brings any. */
  async admitDue(thread: LockedThread, { run, horizon, turns, hasAnswered }: Progress): Promise<void> {
    const known = this.waiting.filter((each) => each.run === run && each.input.offset < horizon);
    const [next] = known;
    if (!next) return;
    const followsAnswer = run.replies[next.afterTurns - 1]?.toolCalls.length === 0;
    const isDue = this.isLive && (hasAnswered || followsAnswer) ? hasAnswered : turns >= next.afterTurns;
    if (!isDue) return;
    const due = known.filter(({ afterTurns }) => afterTurns === next.afterTurns);
    this.waiting = this.waiting.filter((each) => !due.includes(each));
    for (const { admission, input } of due)
      await admitInto(thread, { ...admission, delivery: 'steer' }, { id: input.submissionId ?? undefined });
  }
}
