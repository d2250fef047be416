import { isOvertaken } from '../../activities/attempt/overtaken.js';
import type { Place, Task } from '../../activities/place.js';
import type { ActivityScope } from '../../activities/runtime.js';
import { stepDigest } from '../../activities/tools/record-call.js';
import { nameTool } from './stray-errors.js';
import { messageOf } from '../../shared/errors.js';
import type { Backend } from '../../store/backend.js';
import type { SubmissionRow } from '../../store/database/tables.js';
import { keyOf } from '../../store/log/thread-log.js';
import { sizeToLoad } from '../../store/threads/thread-size.js';
import { lossesAt } from '../../store/workers/losses.js';
import { suspicionOf, writeSuspicion, type Suspicion } from '../../store/workers/suspicion.js';
import { convict, refuseIfCrashedBefore } from './convict.js';
import type { MemoryBudget } from './memory-budget.js';
import type { Quarantine } from './quarantine.js';
import { afterLoss, NO_SUSPICION, STRIKES_TO_FAIL, Suspect } from './suspect.js';

// Bytes of memory for each character of a Thread, at two bytes a copy. A call holds the folded and the rendered text.
// A Turn also holds what it read from the database, and the body of its request.
const CALL_BYTES = 4;
const TURN_BYTES = 8;
/** For each byte of a file: itself, its base64, its data URL, and the request's body as text and as bytes. */
const FILE_BYTES = 6;

/** By then a small request has been built and sent. */
const SENT_AFTER_MS = 10;

interface Load {
  backend: Backend;
  memory: MemoryBudget;
  quarantine: Quarantine;
  places: Set<WorkerPlace>;
}

/** One Attempt's share of a worker. A first attempt that finds room neither waits nor writes. */
export class WorkerPlace implements Place {
  private readonly key: string;
  private submission: SubmissionRow | undefined;
  private threadBytes = 0;
  private fileBytes = 0;
  private hasStarted = false;
  private isWaitingForModel = false;
  private suspect: Suspect | undefined;
  private atCrash: Suspicion | undefined;
  readonly nameTool = nameTool;

  constructor(
    private readonly load: Load,
    private readonly task: Task,
    private readonly scope: ActivityScope,
  ) {
    const { callId = 'turn', step } = task;
    this.key = step === undefined ? callId : `${callId}/${stepDigest(step)}`;
    load.places.add(this);
  }

  async makeRoom(submission: SubmissionRow): Promise<boolean> {
    const isFirst = this.submission === undefined;
    this.submission = submission;
    const characters = await sizeToLoad(this.load.backend.store, submission);
    this.threadBytes = characters * (this.task.callId === undefined ? TURN_BYTES : CALL_BYTES);
    const isOversized =
      isFirst && this.task.callId === undefined && this.threadBytes > this.load.memory.limit;
    if (isOversized && (await refuseIfCrashedBefore(this.load.backend, submission))) return true;
    // The memory comes first, so that a suspect never spends its turn waiting for it.
    const hasWaited = await this.holdMemory();
    return (isFirst && (await this.start(submission))) || hasWaited;
  }

  async makeRoomForFiles(bytes: number): Promise<void> {
    this.fileBytes = bytes * FILE_BYTES;
    await this.holdMemory();
  }

  async awaitModel<Reply>(call: () => Promise<Reply>): Promise<Reply> {
    const isLarge = this.threadBytes + this.fileBytes > this.load.memory.limit / 4;
    if (isLarge || this.suspect?.isExcusedWhileWaiting === false) return call();
    const timer = setTimeout(() => {
      this.isWaitingForModel = true;
      this.suspect?.stepAside('waiting');
    }, SENT_AFTER_MS);
    try {
      return await call();
    } finally {
      clearTimeout(timer);
      // A reply has been paid for, so it goes on to its commit even if the turn cannot be had or recorded.
      if (this.isWaitingForModel && !isOvertaken(this.scope.signal))
        await this.suspect?.start().catch(() => undefined);
      this.isWaitingForModel = false;
    }
  }

  noteCrash(): void {
    if (!this.hasStarted) return;
    const stage = this.isWaitingForModel ? 'waiting' : 'beside';
    this.atCrash ??= this.suspect?.ifLost ?? afterLoss(NO_SUSPICION, stage);
  }

  async leave(wasCutOff: boolean): Promise<void> {
    const { backend, memory, quarantine, places } = this.load;
    await this.closeRecord(wasCutOff).catch((error: unknown) =>
      backend.logger.warn({ runId: this.submission?.id, error: messageOf(error) }, 'A retry left its record'),
    );
    places.delete(this);
    quarantine.leave(this);
    memory.release(this);
  }

  private async closeRecord(wasCutOff: boolean): Promise<void> {
    if (wasCutOff && isOvertaken(this.scope.signal)) return this.suspect?.confirm();
    const record = wasCutOff ? this.atCrash : undefined;
    // A suspect that never had its turn has proved nothing.
    if (this.suspect?.ifLost) await this.suspect.end(record);
    else if (record) await writeSuspicion(this.load.backend.store, this.submission!, this.key, record);
  }

  /** Returns whether it had to wait. Meanwhile it holds up no suspect. */
  private async holdMemory(): Promise<boolean> {
    const { memory, quarantine } = this.load;
    const bytes = this.threadBytes + this.fileBytes;
    if (memory.tryHold(this, bytes)) return false;
    this.suspect?.stepAside('waiting');
    if (!this.suspect) quarantine.leave(this);
    await memory.hold(this, bytes, this.scope.signal);
    if (this.hasStarted) await this.enter();
    return true;
  }

  private async enter(): Promise<void> {
    await this.load.quarantine.enter(this, this.scope.signal);
    await this.suspect?.start();
  }

  /** Returns whether it had to wait, or wrote. */
  private async start(submission: SubmissionRow): Promise<boolean> {
    const { backend, quarantine } = this.load;
    // All that is left for an aborted Run is its Settlement.
    if (submission.abortedBy !== null) return false;
    const found = suspicionOf(submission, this.key);
    if (found && found.strikes >= STRIKES_TO_FAIL) {
      await convict(backend, submission, this.task);
      return true;
    }
    if (found || this.mayFollowLoss(submission)) {
      this.suspect = new Suspect({
        store: backend.store,
        quarantine,
        work: this,
        signal: this.scope.signal,
        submission,
        task: this.key,
        before: found ?? NO_SUSPICION,
      });
    }
    const isAtOnce = !this.suspect && quarantine.tryEnter(this);
    if (!isAtOnce) await this.enter();
    this.hasStarted = true;
    return !isAtOnce;
  }

  /** Temporal does not count the lost attempts of a local activity, so there the ledger tells. */
  private mayFollowLoss(submission: SubmissionRow): boolean {
    if (this.scope.attempt > 1) return true;
    if (!this.scope.isLocal || !submission.losses) return false;
    const run = this.load.backend.store.states.peek(keyOf(submission))?.state.runs[submission.id];
    return lossesAt(submission, run).length > 0;
  }
}
