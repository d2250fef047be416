import type { Feature } from './feature.js';

export const schedules: Feature = {};
