import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { startDevServer } from '../../workers/dev-server/dev-server.js';
import { choosePort, freePort } from '../../workers/dev-server/ports.js';
import { mirrored, spawnProgram } from '../support/cli.js';

let dataDir;
let cleanups;
beforeEach(() => {
  dataDir = mkdtempSync(join(tmpdir(), 'perdure dev server-'));
  cleanups = [() => rmSync(dataDir, { recursive: true })];
});
afterEach(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

async function start(options = {}) {
  const server = await startDevServer({ dataDir, port: 0, uiPort: 0, ...options });
  cleanups.push(server.stop);
  return server;
}

async function withWorkflows(address, use) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection }).workflow).finally(() => connection.close());
}

async function takenPort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  cleanups.push(() => server.close());
  return (server.address() as any).port;
}

test('kill -9 of its parent ends the server, frees its data directory and loses nothing', async () => {
  const script = `
    import { startDevServer } from '${pathToFileURL(mirrored('workers/dev-server/dev-server.ts'))}';
    console.log((await startDevServer({ dataDir: process.argv[1], port: 0, ui: false })).address);`;
  const parent = spawnProgram(process.execPath, ['--input-type=module', '-e', script, dataDir]);
  cleanups.push(parent.kill);
  const [address, port] = await parent.waitFor(/127\.0\.0\.1:(\d+)/);
  await withWorkflows(address, (client) => client.start('kept', { workflowId: 'w', taskQueue: 'nobody' }));
  await expect(start()).rejects.toThrow(`Another dev server is using ${dataDir}`);

  await parent.kill('SIGKILL');
  while (!(await choosePort({ asked: Number(port), usual: 0, use: 'a test' }).catch(() => 0)))
    await sleep(20);

  const server = await start({ port: Number(port) });
  const kept = await withWorkflows(server.address, (client) => client.getHandle('w').describe());
  expect(kept.type).toBe('kept');
  await server.stop();
  await expect(choosePort({ asked: Number(port), usual: 0, use: 'a test' })).resolves.toBe(Number(port));
});

test('the Web UI is served on loopback', async () => {
  const { uiUrl } = await start();
  expect(uiUrl).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  // The UI starts before the server, and redials it after a pause.
  const namespaces = () => fetch(`${uiUrl}/api/v1/namespaces`);
  while (!(await namespaces()).ok) await sleep(100);
  expect(await (await namespaces()).text()).toContain('"default"');
});

test('a usual port that is taken gives way; one that was asked for is refused by number', async () => {
  const port = await takenPort();
  expect(await choosePort({ usual: port, use: 'Temporal' })).not.toBe(port);
  await expect(start({ port })).rejects.toThrow(`Port ${port}, for Temporal, is already in use.`);
});

test('of two servers that start at once on one port, only the one that holds it says that it is up', async () => {
  const port = await freePort();
  const starting = ['a', 'b'].map((name) => start({ dataDir: join(dataDir, name), port, ui: false }));
  const results = await Promise.allSettled(starting);
  expect(results.filter(({ status }) => status === 'rejected')).toMatchObject([
    { reason: { message: `Port ${port}, for Temporal, is already in use.` } },
  ]);
});

test("a server that cannot start gives Temporal's reason, and leaves the directory free", async () => {
  writeFileSync(join(dataDir, 'temporal.db'), 'This is not a database, though it is long enough to be read.');
  for (let attempt = 0; attempt < 2; attempt++) {
    await expect(start()).rejects.toThrow(/did not start: .*not a database/);
  }
});
