import type { Migration } from './migrate.js';

export const live: Migration = () => [];
