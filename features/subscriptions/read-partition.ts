import { z } from 'zod';
import { parseInput } from '../../shared/errors.js';
import { Key } from '../../shared/identity.js';
import type { Database } from '../../store/database/tables.js';
import type { PartitionRef } from './tables.js';

const Trimmed = z.string().trim().pipe(Key);

/**
 * A partition's name without the spaces around it, for events and Subscriptions alike, so that they meet. One that
 * has had events under a name with spaces keeps that name: its order and its events' ids are stored under it.
 */
export async function readPartition(db: Database, given: PartitionRef): Promise<string> {
  const trimmed = parseInput(Trimmed, given.partition, 'partition');
  if (trimmed === given.partition) return trimmed;
  const inUse = await db
    .selectFrom('sourcePartitions')
    .select('partition')
    .where((eb) => eb.and(given))
    .where('lastSeq', '>', 0)
    .executeTakeFirst();
  return inUse?.partition ?? trimmed;
}
