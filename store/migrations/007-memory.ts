import type { Migration } from './migrate.js';

export const memory: Migration = () => [];
