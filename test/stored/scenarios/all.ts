import { FEATURES } from './features.js';
import { INTEGRATIONS } from './integrations.js';
import { RUNS } from './runs.js';

const all = [...FEATURES, ...INTEGRATIONS, ...RUNS];

/** In the order in which they begin. Add to them before a release. Stored releases need the old ones to stay. */
export const SCENARIOS = [...all.filter(({ isTimed }) => !isTimed), ...all.filter(({ isTimed }) => isTimed)];
