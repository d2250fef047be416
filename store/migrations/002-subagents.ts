import type { Migration } from './migrate.js';

export const subagents: Migration = () => [];
