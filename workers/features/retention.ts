import type { Feature } from './feature.js';

export const retention: Feature = {};
