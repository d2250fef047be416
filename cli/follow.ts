import { asText } from '../shared/json.js';
import type { RunRef } from '../shared/runs/protocol.js';
import type { Settlement } from '../shared/submissions/settlement.js';
import type { SubmissionView } from '../shared/submissions/submission.js';
import { getRequest, requestView } from '../store/requests/request-rows.js';
import type { Store } from '../store/store.js';
import { readSubmission } from '../store/submissions/view.js';
import { getThread, readEvents } from '../store/threads/thread-log.js';
import { describeRequest } from './describe-request.js';
import { EXIT } from './exit-codes.js';
import { commandLine, type StoreOptions } from './options.js';
import { count, print, say } from './output.js';
import { progressLines } from './progress.js';

const EVENTS_PER_READ = 500;

export interface FollowOptions extends StoreOptions {
  signal: AbortSignal;
  quiet?: boolean;
}

/** Shows a Submission's progress until it settles or `signal` fires, and returns it as it then stands. */
export async function follow(store: Store, run: RunRef, options: FollowOptions): Promise<SubmissionView> {
  const { signal, quiet } = options;
  const thread = { tenant: run.tenant, threadId: (await readSubmission(store, run)).threadId };
  const linesOf = progressLines();
  let offset = 0;
  let blockedBy: string | undefined;
  for (;;) {
    // The Thread is read first: a change that the second read misses has then moved the log past it.
    const { lastOffset } = await getThread(store.db, thread);
    const view = await readSubmission(store, run);
    if (view.blockedBy && view.blockedBy !== blockedBy) say(`Queued behind ${view.blockedBy}.`);
    blockedBy = view.blockedBy;

    for (
      let page;
      (page = await readEvents(store.db, thread, { after: offset, limit: EVENTS_PER_READ })).length > 0;
    ) {
      for (const event of page) {
        offset = event.offset;
        if (event.runId !== view.workflowId) continue;
        if (!quiet) linesOf(event).forEach(say);
        if (event.type !== 'request' || event.requestId === null) continue;
        // Shown even when quiet: nothing more happens until someone answers.
        const request = requestView(await getRequest(store.db, run.tenant, event.requestId));
        if (request.status === 'open') say(`Waiting for ${describeRequest(request, options)}`);
      }
      // A busy Run never lets the log run dry.
      if (!view.settlement && offset >= lastOffset) break;
    }
    if (view.settlement || signal.aborted) return view;
    await store.watcher.waitPast(thread, lastOffset, signal);
  }
}

export function describeSettlement({ outcome, failure, finishReason, exhausted, usage }: Settlement): string {
  if (failure) return `Failed (${failure.code}): ${failure.message}`;
  if (outcome === 'aborted') return 'Aborted.';
  const caveat = exhausted
    ? `, out of ${exhausted}`
    : finishReason === 'length'
      ? ', cut short by length'
      : '';
  const spent = [
    count(usage.turns, 'Turn'),
    count(usage.toolCalls, 'Tool Call'),
    count(usage.totalTokens, 'token'),
  ];
  return `Completed${caveat}: ${spent.join(', ')}.`;
}

/** Prints what came of a Submission, and returns the exit code that goes with it. */
export function report(view: SubmissionView, options: Omit<FollowOptions, 'signal'>): number {
  const { settlement, submissionId, status } = view;
  if (options.json) print(JSON.stringify(view));
  else if (settlement?.output !== undefined) print(asText(settlement.output));

  if (!settlement) {
    const [wait, abort] = ['wait', 'abort'].map((name) => commandLine([name, submissionId], options));
    say(`Still ${status}, and kept. Go on with \`${wait}\`, or end it with \`${abort}\`.`);
    return EXIT.unsettled;
  }
  const { outcome } = settlement;
  if (!options.quiet || outcome !== 'completed') say(describeSettlement(settlement));
  return outcome === 'completed' ? EXIT.ok : EXIT[outcome];
}
