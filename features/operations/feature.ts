import type { Feature } from '../../activities/feature.js';
import { countAllTenants, countBeforeErasing } from './count.js';

export const operations: Feature = {
  onErase: countBeforeErasing,
  // A report counts what is left itself, so this only keeps that little.
  chores: ({ store }) => [{ name: 'Counting usage', everyMs: 60_000, run: countAllTenants(store) }],
};
