import { join } from 'node:path';
import { z } from 'zod';
import { variable, type Environment } from '../../shared/environment.js';
import { checked } from '../../shared/schemas/checks.js';

const PoolSize = z.coerce.number('Expected a number of connections').int().positive().optional();

// PostgreSQL cuts a longer name without an error, and keeps `pg_` for itself.
const SchemaName = z
  .string()
  .regex(/^(?!pg_)[A-Za-z_][\w-]{0,62}$/, 'Expected up to 63 letters, digits, _ and -, not starting with pg_')
  .optional();

/** What applies to PostgreSQL alone. */
export interface PostgresSettings {
  schema?: string;
  poolSize?: number;
}

/** `schema` overrides the environment's. */
export function postgresSettings(env: Environment, schema?: string): PostgresSettings {
  return {
    schema:
      checked('databaseSchema', SchemaName, schema) ??
      checked('PERDURE_DATABASE_SCHEMA', SchemaName, variable(env, 'PERDURE_DATABASE_SCHEMA')),
    poolSize: checked('PERDURE_DATABASE_POOL', PoolSize, variable(env, 'PERDURE_DATABASE_POOL')),
  };
}

export interface DatabaseOptions {
  /** Default: `PERDURE_DATABASE_URL`, else a SQLite file in `dataDir`. */
  databaseUrl?: string;
  /** On PostgreSQL, the schema of Perdure's tables. Default: `PERDURE_DATABASE_SCHEMA`, else `perdure`. */
  databaseSchema?: string;
  /** Default `.perdure`. */
  dataDir?: string;
  /** With `false`, a database that needs `perdure migrate` is refused. Default: `PERDURE_AUTO_MIGRATE`, else `true`. */
  autoMigrate?: boolean;
}

const Switch = z.stringbool('Expected true or false').default(true);

/** Which database a deployment has, and how it is opened. `options` override the environment. */
export function databaseSettings(env: Environment, options: DatabaseOptions) {
  const { databaseUrl, databaseSchema, dataDir = '.perdure', autoMigrate } = options;
  return {
    url: databaseUrl ?? variable(env, 'PERDURE_DATABASE_URL') ?? `file:${join(dataDir, 'perdure.db')}`,
    autoMigrate:
      autoMigrate ?? checked('PERDURE_AUTO_MIGRATE', Switch, variable(env, 'PERDURE_AUTO_MIGRATE')),
    ...postgresSettings(env, databaseSchema),
  };
}
