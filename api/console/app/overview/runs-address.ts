import { hrefTo } from '../ui/location.js';

const FILTERS = [
  'status',
  'outcome',
  'code',
  'agent',
  'failedTool',
  'minDurationMs',
  'since',
  'until',
] as const;

export type RunFilter = Partial<Record<(typeof FILTERS)[number], string>>;

/** The filter is in the address, as in `#/runs/outcome/failed/agent/orders`, so that a list can be shared. */
export const hrefToRuns = (filter: RunFilter): string =>
  hrefTo('runs', ...FILTERS.flatMap((name) => (filter[name] ? [name, filter[name]] : [])));

export function filterIn(path: string[]): RunFilter {
  const filter: RunFilter = {};
  for (let index = 0; index < path.length; index += 2) {
    const name = FILTERS.find((known) => known === path[index]);
    if (name) filter[name] = path[index + 1];
  }
  return filter;
}

const DAY_MS = 86_400_000;

export const onDay = (day: string): RunFilter => ({
  since: day,
  until: new Date(Date.parse(day) + DAY_MS).toISOString().slice(0, 10),
});
