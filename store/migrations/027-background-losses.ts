import type { Migration } from './migrate.js';

export const backgroundLosses: Migration = () => [
  `alter table outbox add column losses integer not null default 0`,
  `alter table memory_intents add column losses integer not null default 0`,
];
