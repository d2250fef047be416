import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { project, SHARED_TEMPORAL, SHOP, takenPort } from './project.js';

test('doctor passes a sound project before and after `migrate`, and makes no database itself', async () => {
  const { folder, run, json } = project({ env: SHOP });
  expect(await run(['doctor'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(
      /^ok +Config: 2 agents.*\nok +Database.*not exist yet.*\nskipped Temporal.*\nskipped Model/,
    ),
  });
  expect(existsSync(join(folder, '.perdure'))).toBe(false);

  const env = { ...SHARED_TEMPORAL, PERDURE_AUTO_MIGRATE: 'false' };
  expect((await run(['migrate'], { env })).stdout).toMatch(/^Migrated .* from schema version 0/);
  expect(await json(['doctor', '--no-models'], { env })).toMatchObject({
    code: 0,
    checks: [
      { subject: 'Config', status: 'ok' },
      { subject: 'Database', status: 'ok', detail: expect.stringContaining('takes writes') },
      { subject: 'Temporal', detail: expect.stringContaining('answers for the namespace "default"') },
    ],
  });
});

test('doctor tells of every fault in one run, shows no password, and exits 1', async () => {
  const address = `127.0.0.1:${await takenPort()}`;
  const { code, stdout } = await project({
    files: { 'temporal.config.ts': 'const a: = 1;' },
    env: { TEMPORAL_ADDRESS: address, PERDURE_DATABASE_URL: `postgres://app:hunter2@${address}/app` },
  }).run(['doctor']);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /^failed +Config: .*did not load.*\nfailed +Database: Cannot open.*\nfailed +Temporal: Cannot reach.*\n\n3 checks failed/,
  );
  expect(stdout).not.toContain('hunter2');
});
