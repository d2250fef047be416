import type { Migration } from './migrate.js';

export const subscriptions: Migration = () => [];
