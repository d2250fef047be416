import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { sql } from 'kysely';
import pg from 'pg';
import { Store } from '../../store/store.js';
import { freePort } from '../../workers/dev-server/ports.js';
import { doing } from '../crash/plan.js';
import { PUPPETS, sceneOn } from '../crash/scene.js';
import { pages } from '../docs/pages.js';
import { project, SHOP } from '../cli/project.js';
import { startCluster } from '../support/crash.js';
import { startPostgres, unprivileged } from '../support/postgres.js';
import { eventually, gate } from '../support/stack.js';
import { expectWorking } from './support.js';

/** With its defaults, but for transaction mode and few server connections, which all its clients share. */
async function startPgBouncer(server, { user = 'perdure', connections = 1 } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'perdure-pgbouncer-'));
  chmodSync(folder, 0o755);
  const port = await freePort();
  const settings = `[databases]
* = host=127.0.0.1 port=${new URL(server).port} user=${user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = ${connections}
`;
  writeFileSync(join(folder, 'pgbouncer.ini'), settings);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const child = spawn('pgbouncer', ['pgbouncer.ini'], { ...unprivileged(), cwd: folder, env });
  await once(child, 'spawn');
  let log = '';
  child.stderr.on('data', (chunk) => {
    log += chunk;
  });
  await eventually(() => log.includes('process up'));
  return {
    url: Object.assign(new URL(server), { port: `${port}` }).href,
    async stop() {
      child.kill('SIGKILL');
      await once(child, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}

let postgres;
const stops = [];
beforeAll(async () => {
  postgres = await startPostgres();
});
afterEach(async () => {
  for (const stop of stops.splice(0)) await stop();
});
afterAll(() => postgres.stop());

test('behind PgBouncer in transaction mode, two schemas and an application share one connection', async () => {
  const bouncer = await startPgBouncer(await postgres.createDatabase());
  stops.unshift(bouncer.stop);
  const application = new pg.Client(`${bouncer.url}?application_name=shop`);
  await application.connect();
  stops.unshift(() => application.end());
  await application.query("create table threads (title text); insert into threads values ('Welcome')");
  const settings = () => application.query('select name, setting from pg_settings');
  const before = await settings();

  const stores = await Promise.all(
    [undefined, 'other'].map((schema) => Store.open({ url: bouncer.url, schema })),
  );
  stops.unshift(...stores.map((store) => () => store.close()));
  await Promise.all(stores.map(expectWorking));

  expect((await application.query('select * from public.threads')).rows).toEqual([{ title: 'Welcome' }]);
  expect((await settings()).rows).toEqual(before.rows);
});

test('behind PgBouncer, a frozen transaction loses its lock', async () => {
  const bouncer = await startPgBouncer(await postgres.createDatabase(), { connections: 2 });
  stops.unshift(bouncer.stop);
  const store = await Store.open({ url: bouncer.url });
  stops.unshift(() => store.close());
  const [locked, thawed] = [gate(), gate()];
  const lock = ({ db }) => sql`select pg_advisory_xact_lock(1)`.execute(db);
  const frozen = store.write('progress', async (tx) => {
    await lock(tx);
    locked.open();
    await thawed.opened;
  });
  await locked.opened;
  await store.write('progress', lock);
  thawed.open();
  await expect(frozen).rejects.toThrow();
});

test("behind PgBouncer, a role with only the manual's grants runs what `perdure migrate` made, through a lost worker", async () => {
  const owner = await postgres.createDatabase();
  const admin = new pg.Client(owner);
  await admin.connect();
  stops.unshift(() => admin.end());
  await admin.query('create role perdure_app login');
  await admin.query(`revoke all on database ${new URL(owner).pathname.slice(1)} from public`);
  await admin.query(`grant connect on database ${new URL(owner).pathname.slice(1)} to perdure_app`);
  const bouncer = await startPgBouncer(owner, { user: 'perdure_app', connections: 3 });
  stops.unshift(bouncer.stop);

  const { json } = project({ env: SHOP });
  expect(await json(['migrate'], { env: { PERDURE_DATABASE_URL: owner } })).toMatchObject({
    code: 0,
    from: 0,
  });
  await expect(Store.open({ url: bouncer.url })).rejects.toThrow(
    'lacks a right (permission denied for schema',
  );
  await admin.query('grant usage on schema perdure to perdure_app');
  await expect(Store.open({ url: bouncer.url })).rejects.toThrow(
    'lacks a right (permission denied for table',
  );
  const { blocks } = pages.find(({ path }) => path === 'docs/deployment.md');
  await admin.query(blocks.find(({ code }) => code.includes('grant usage')).code);

  // Automatic migration is left on: it has nothing to do.
  const cluster = await startCluster(PUPPETS, { databaseUrl: bouncer.url });
  stops.unshift(cluster.stop);
  const { submit, settled, request, client, tag, count } = sceneOn(cluster);
  const receipt = await submit(doing('refund', { tag }));
  const { id } = await request();
  await cluster.killed('after', 'result', () => client.respond(id, { approved: true }));
  expect([(await settled(receipt)).outcome, count('refund')]).toEqual(['completed', 1]);
  await expectWorking(cluster.backend.store);
  await client.eraseThread(tag);
  expect((await fetch(`${cluster.url}/readyz`)).status).toBe(200);
  expect(cluster.logs()).not.toMatch(/permission denied|must be owner/);
}, 180_000);
