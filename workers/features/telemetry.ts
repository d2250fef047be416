import type { Feature } from './feature.js';

export const telemetry: Feature = {};
