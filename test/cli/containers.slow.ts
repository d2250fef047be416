// Runs what the Compose file and the manual's manifest would run in containers, as plain processes on loopback.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse as parseEnv } from 'dotenv';
import { parse, parseAllDocuments } from 'yaml';
import { createClient } from 'perdure';
import { freePort } from '../../workers/dev-server/ports.js';
import { findTemporalCli } from '../../workers/dev-server/temporal-cli.js';
import { pages } from '../docs/pages.js';
import { spawnProgram } from '../support/cli.js';
import { startPostgres } from '../support/postgres.js';
import { eventually } from '../support/stack.js';
import { project } from './project.js';

const { folder, start, run, json } = project({ files: { '.env': 'MINE=kept' } });
const read = (name) => readFileSync(join(folder, name), 'utf8');

let postgres, temporal, secrets, services;
const ports = {};

/** A container's addresses and paths, as they are here. */
const local = (text) =>
  text
    .replace(/\b(3000|7233|8233|9464)\b/g, (port) => ports[port])
    .replace(/0\.0\.0\.0|\btemporal(?=:\d)/g, '127.0.0.1')
    .replace('/home/temporal', folder)
    .replace(/\$\{(\w+):\?[^}]*\}/g, (_all, name) => secrets[name]);

async function isHealthy({ healthcheck }) {
  const [, program, ...args] = healthcheck.test.map(local);
  const path = program === 'node' ? process.execPath : await findTemporalCli();
  return (await spawnProgram(path, args).exited).code === 0;
}

async function expectAnswer() {
  const baseUrl = `http://127.0.0.1:${ports[3000]}`;
  expect((await fetch(`${baseUrl}/v1/threads`)).status).toBe(401);
  const client = createClient({ baseUrl, headers: { authorization: `Bearer ${secrets.DOCKER_API_KEY}` } });
  const { submissionId } = await client.submit('assistant', 'one two');
  expect(await client.settlement(submissionId)).toMatchObject({ output: 'Words in your message: 2.' });
}

async function expectDrained(processes) {
  const exits = await Promise.all(processes.map((each) => each.kill('SIGTERM')));
  expect(exits).toMatchObject([{ code: 0 }, { code: 0 }]);
}

beforeAll(async () => {
  expect((await run(['init', '--docker'])).code).toBe(0);
  secrets = parseEnv(read('.env'));
  ({ services } = parse(read('compose.yaml'), { merge: true }));
  postgres = await startPostgres();
  for (const port of [3000, 7233, 8233, 9464]) ports[port] = await freePort();
  temporal = spawnProgram(await findTemporalCli(), services.temporal.command.map(local));
  await eventually(() => isHealthy(services.temporal));
}, 120_000);
afterAll(async () => {
  await temporal?.kill();
  await postgres?.stop();
});

test("the Compose file's services come up in order, pass their health checks, answer and drain", async () => {
  const PERDURE_DATABASE_URL = await postgres.createDatabase();
  function up({ command, environment }) {
    const env = Object.fromEntries(Object.entries(environment).map(([name, value]) => [name, local(value)]));
    return start(command.map(local), { env: { ...env, PERDURE_DATABASE_URL } });
  }
  expect(await isHealthy(services.worker)).toBe(false);
  expect((await up(services.migrate).exited).code).toBe(0);
  const processes = [up(services.api), up(services.worker)];
  await Promise.all(processes.map((each) => each.waitFor(/listening|Worker ready/)));
  expect([await isHealthy(services.api), await isHealthy(services.worker)]).toEqual([true, true]);
  await expectAnswer();
  await expectDrained(processes);
});

test("the manifest's pods wait for its Job, pass their probes, answer and drain", async () => {
  const { blocks } = pages.find(({ path }) => path === 'docs/containers.md');
  const objects = parseAllDocuments(blocks.find(({ language }) => language === 'yaml').code);
  const [job, api, worker] = objects.flatMap((each) => each.toJS().spec.template?.spec.containers ?? []);
  const secret = {
    PERDURE_DATABASE_URL: await postgres.createDatabase(),
    TEMPORAL_ADDRESS: local('temporal:7233'),
    PERDURE_API_KEY: secrets.DOCKER_API_KEY,
  };
  function up({ args, env = [] }) {
    const own = Object.fromEntries(env.map(({ name, value }) => [name, local(value)]));
    return start(args.map(local), { env: { ...secret, ...own } });
  }
  expect(await up(api).exited).toMatchObject({ code: 2, stderr: expect.stringContaining('perdure migrate') });
  expect((await up(job).exited).code).toBe(0);
  const processes = [up(api), up(worker)];
  await Promise.all(processes.map((each) => each.waitFor(/listening|Worker ready/)));
  const probes = [api, worker].flatMap((each) => [
    each.startupProbe,
    each.livenessProbe,
    each.readinessProbe,
  ]);
  for (const { httpGet } of probes)
    expect((await fetch(local(`http://127.0.0.1:${httpGet.port}${httpGet.path}`))).status).toBe(200);
  await expectAnswer();
  await expectDrained(processes);
});

test('init --docker keeps what exists, says what an existing config needs, and makes .env private', async () => {
  expect(secrets.MINE).toBe('kept');
  expect(await json(['init', '--docker'])).toMatchObject({ code: 2, error: { code: 'conflict' } });
  const existing = project({ files: { 'temporal.config.mjs': 'mine' } });
  expect((await existing.run(['init', '--docker'])).stdout).toContain(
    'If your config has none, add:\n  auth:',
  );
  expect(readFileSync(join(existing.folder, 'temporal.config.mjs'), 'utf8')).toBe('mine');
  expect(statSync(join(existing.folder, '.env')).mode & 0o777).toBe(0o600);
});
