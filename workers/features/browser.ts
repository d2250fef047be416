import type { Feature } from './feature.js';

export const browser: Feature = {};
