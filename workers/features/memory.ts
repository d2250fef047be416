import type { Feature } from './feature.js';

export const memory: Feature = {};
