import type { Migration } from './migrate.js';

export const operations: Migration = () => [];
