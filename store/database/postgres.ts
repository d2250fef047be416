import { PostgresDialect, type Dialect } from 'kysely';
import pg from 'pg';
import { z } from 'zod';
import { checked } from '../../shared/config/checks.js';

const PoolSize = z.coerce.number('Expected a number of connections').int().positive().default(10);

export async function postgresDialect(url: string): Promise<Dialect> {
  const pool = new pg.Pool({
    connectionString: url,
    max: checked('PERDURE_DATABASE_POOL', PoolSize, process.env.PERDURE_DATABASE_POOL?.trim() || undefined),
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    // A frozen process must not hold a Thread's row lock for good.
    idle_in_transaction_session_timeout: 10_000,
    application_name: 'perdure',
  });
  // A lost connection fails the query that uses it. Unheard, its event would also end the process.
  pool.on('error', () => undefined);
  pool.on('connect', (client) => client.on('error', () => undefined));
  return new PostgresDialect({ pool });
}
