import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { freePort } from '../../workers/dev-server/ports.js';
import { startCluster } from '../support/crash.js';
import { eventually } from '../support/stack.js';
import { startOwnTemporal } from '../support/temporal.js';

let temporal, cluster;
afterAll(async () => {
  await cluster?.stop({ check: false });
  await temporal?.stop();
});

test('a worker is alive throughout, and ready only while Temporal is up and it takes work', async () => {
  temporal = await startOwnTemporal();
  cluster = await startCluster('test/cli/shop.config.ts', { address: temporal.address, workers: 0 });
  const apiStatus = async () => (await fetch(`${cluster.url}/readyz`)).status;
  // The probe's own write, cut off, leaves nothing behind.
  await cluster.killed('before', 'readiness', () => apiStatus().catch(() => undefined));

  const port = await freePort();
  const worker = await cluster.addWorker({ PERDURE_METRICS_PORT: `${port}` });
  const get = (path) => fetch(`http://127.0.0.1:${port}/${path}`);
  const statuses = (...paths) => Promise.all(paths.map(async (path) => (await get(path)).status));
  const untilReadyz = (text) => eventually(async () => (await (await get('readyz')).text()).includes(text));
  expect(await statuses('healthz', 'readyz', 'metrics?a=b', '', 'other')).toEqual([200, 200, 200, 404, 404]);

  await temporal.kill();
  await untilReadyz('Temporal does not answer');
  expect([...(await statuses('healthz', 'readyz')), await apiStatus()]).toEqual([200, 503, 200]);
  await temporal.start();
  await untilReadyz('"ok"');

  await cluster.client.submit('shop', 'ship');
  await eventually(() => existsSync(join(cluster.folder, 'shipping')));
  const drained = worker.kill('SIGTERM');
  await untilReadyz('The worker is stopping');
  expect(await statuses('healthz', 'readyz')).toEqual([200, 503]);
  writeFileSync(join(cluster.folder, 'arrived'), '');
  expect((await drained).code).toBe(0);
}, 180_000);
