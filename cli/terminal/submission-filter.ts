import { InvalidArgumentError, Option } from 'commander';
import { catchUp } from '../../features/operations/count.js';
import {
  Instant,
  listSubmissions,
  SubmissionFilter,
  type ListedSubmission,
} from '../../features/operations/list.js';
import { Milliseconds } from '../../shared/duration.js';
import { parseInput } from '../../shared/errors.js';
import { fromNow } from '../../shared/identity.js';
import type { Store } from '../../store/store.js';

const PAGE = 500;

/** Gives an ISO time. A duration, such as 24h, means that long ago. */
export function parseTime(text: string): string {
  const { data: age } = Milliseconds.safeParse(text);
  if (age !== undefined) return fromNow(-age);
  const { data: time } = Instant.safeParse(text);
  if (time !== undefined) return time;
  throw new InvalidArgumentError(
    'Give an age, a day or a time with its zone: 24h, 2026-03-14 or 2026-03-14T09:30Z.',
  );
}

export interface FilterOptions extends Partial<SubmissionFilter> {
  tenant: string;
}

export const filterOptions = () => [
  new Option('--code <code>', 'only those that failed with this code, such as model_quota'),
  new Option('--agent <id>', "only this agent's"),
  new Option('--since <time>', 'accepted since: 24h, 2026-03-14 (in UTC) or 2026-03-14T09:30Z').argParser(
    parseTime,
  ),
  new Option('--until <time>', 'accepted before').argParser(parseTime),
  new Option('--failed-tool <name>', 'only those in which a call of this tool failed'),
];

/** Every Submission that fits the options, newest first. */
export async function* matchingSubmissions(
  store: Store,
  options: FilterOptions,
): AsyncGenerator<ListedSubmission> {
  const filter = parseInput(SubmissionFilter, options);
  if (filter.failedTool !== undefined) await catchUp(store, options.tenant);
  let after: string | undefined;
  do {
    const page = await listSubmissions(store.db, options.tenant, { ...filter, after, limit: PAGE });
    yield* page.submissions;
    after = page.next ?? undefined;
  } while (after !== undefined);
}
