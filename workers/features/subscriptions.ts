import type { Feature } from './feature.js';

export const subscriptions: Feature = {};
