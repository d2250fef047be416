import type { Migration } from './migrate.js';

export const schedules: Migration = () => [];
