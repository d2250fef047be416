// Runs a command with PERDURE_TEST_POSTGRES_URL naming a database in a throwaway cluster.
import { spawnSync } from 'node:child_process';
import { importSource, transpile } from './transpile.js';

transpile();
const { startPostgres } = await importSource('test/support/postgres.ts');

const [command, ...args] = process.argv.slice(2);
// Ctrl-C reaches the command too; this process stays to remove the cluster.
process.on('SIGINT', () => {});
const postgres = await startPostgres();
try {
  const env = { ...process.env, PERDURE_TEST_POSTGRES_URL: await postgres.createDatabase() };
  process.exitCode = spawnSync(command, args, { stdio: 'inherit', env }).status ?? 1;
} finally {
  await postgres.stop();
}
