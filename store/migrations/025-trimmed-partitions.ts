import type { Migration } from './migrate.js';

/** What JavaScript's `trim` drops, but for control characters, which no partition could hold. */
const SPACES =
  ' \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000\ufeff';

/** Moves each Subscription that has heard nothing, because of spaces around its partition, to the one that was meant. */
export const trimmedPartitions: Migration = (engine) => {
  const trimmed = (table: string) =>
    `${engine === 'sqlite' ? 'trim' : 'btrim'}(${table}."partition", '${SPACES}')`;
  const lastSeq = (table: string, partition: string) => `coalesce((
    select last_seq from source_partitions part
    where part.tenant = ${table}.tenant and part.source = ${table}.source and part."partition" = ${partition}), 0)`;
  const isStray = (table: string) =>
    `${trimmed(table)} not in ('', ${table}."partition") and ${lastSeq(table, `${table}."partition"`)} = 0`;
  const revisions = 'subscription_revisions';
  return [
    // Its owner may have made another in its place, and each event would then start two Runs.
    `update subscriptions set status = 'paused', revision = revision + 1
      where status = 'active' and ${isStray('subscriptions')} and exists (
        select 1 from subscriptions other
        where other.tenant = subscriptions.tenant and other.owner_id = subscriptions.owner_id
          and other.source = subscriptions.source and other."partition" <> subscriptions."partition"
          and ${trimmed('other')} = ${trimmed('subscriptions')})`,
    `delete from ${revisions} where ${isStray(revisions)} and (tenant, subscription_id) in (
      select tenant, id from subscriptions where status = 'paused')`,
    // It hears the events that come from now on.
    `update ${revisions} set "partition" = ${trimmed(revisions)}, after_seq = ${lastSeq(revisions, trimmed(revisions))}
      where ${isStray(revisions)}`,
    `update subscriptions set "partition" = ${trimmed('subscriptions')} where ${isStray('subscriptions')}`,
  ];
};
