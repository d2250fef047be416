import type { Feature } from './feature.js';

export const live: Feature = {};
