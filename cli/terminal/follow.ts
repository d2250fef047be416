import { WHOLE_SIGHT } from '../../shared/access/sight.js';
import { asText } from '../../shared/json.js';
import type { RequestView } from '../../shared/requests/request.js';
import type { RunRef } from '../../shared/runs/protocol.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import type { SubmissionView } from '../../shared/submissions/submission.js';
import { preview } from '../../shared/text.js';
import { followSubmission } from '../../store/live/follow-submission.js';
import type { Store } from '../../store/store.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { readSubmission } from '../../store/submissions/view.js';
import { describeRequest } from './describe-request.js';
import { EXIT } from './exit-codes.js';
import { commandLine, type StoreOptions } from './options.js';
import { count, print, say } from './output.js';
import { progressLines } from './progress.js';
import type { ReplyPrinter } from './reply-printer.js';

export interface FollowOptions extends StoreOptions {
  signal: AbortSignal;
  quiet?: boolean;
  /** Shows replies as they are written. */
  printer?: ReplyPrinter;
  /** Deals with a Request that the Run waits for. Default: says how to answer it. */
  onRequest?: (request: RequestView) => Promise<void>;
}

/** Shows a Submission's progress until it settles or `signal` fires, and returns it as it then stands. */
export async function follow(store: Store, run: RunRef, options: FollowOptions): Promise<SubmissionView> {
  const { signal, quiet, printer } = options;
  // Shown even when quiet: nothing more happens until someone answers.
  const announce = (request: RequestView) => say(`Waiting for ${describeRequest(request, options)}`);
  const { blockedBy } = await readSubmission(store, run);
  if (blockedBy) say(`Queued behind ${blockedBy}.`);

  const asked = new Set<string>();
  async function onRequests(open: RequestView[]): Promise<void> {
    for (const request of open.filter(({ id }) => !asked.has(id))) {
      asked.add(request.id);
      if (options.onRequest) await options.onRequest(request);
      else announce(request);
    }
  }
  const linesOf = progressLines({ withText: !printer });
  for await (const part of followSubmission(store, await getSubmission(store.db, run), {
    sight: WHOLE_SIGHT,
    signal,
    onRequests,
  })) {
    printer?.show(part);
    if (part.type === 'event' && !quiet) linesOf(part.event).forEach(say);
  }
  printer?.endLine();
  return readSubmission(store, run);
}

export function describeSettlement({ outcome, failure, finishReason, exhausted, usage }: Settlement): string {
  if (failure) return `Failed (${failure.code}): ${failure.message}`;
  if (outcome === 'aborted') return 'Aborted.';
  if (finishReason === 'taken-over') return 'Left to the staff who have taken the Thread over.';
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

export function saySources({ citations = [] }: Settlement): void {
  const cited = citations.filter(({ source, quote }) => source !== null && quote !== null);
  for (const citation of new Map(cited.map((each) => [each.source, each])).values()) {
    const { url, title, document, page, quote } = citation;
    const place = url ?? `${title ?? document}${page ? `, page ${page}` : ''}`;
    say(`  Source: ${place}: "${preview(quote ?? '', 160)}"`);
  }
}

/** Prints what came of a Submission, and returns the exit code that goes with it. */
export function report(view: SubmissionView, options: Omit<FollowOptions, 'signal'>): number {
  const { settlement, submissionId, status } = view;
  if (options.json) print(JSON.stringify(view));
  else if (settlement?.output !== undefined && !options.printer?.hasPrinted(settlement.output))
    print(asText(settlement.output));

  if (!settlement) {
    const [wait, abort] = ['wait', 'abort'].map((name) => commandLine([name, submissionId], options));
    say(`Still ${status}, and kept. Go on with \`${wait}\`, or end it with \`${abort}\`.`);
    return EXIT.unsettled;
  }
  const { outcome } = settlement;
  if (!options.quiet) saySources(settlement);
  if (!options.quiet || outcome !== 'completed') say(describeSettlement(settlement));
  return outcome === 'completed' ? EXIT.ok : EXIT[outcome];
}
