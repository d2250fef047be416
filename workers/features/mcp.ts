import { poolOf } from '../../activities/mcp/pool.js';
import type { Feature } from './feature.js';

export const mcp: Feature = { stop: (runtime) => poolOf(runtime).close() };
