import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterAll } from '@jest/globals';
import { makeProject, mirrored, spawnCli } from '../support/cli.js';

const cleanups = [];
afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

export const SHOP = { PERDURE_CONFIG: mirrored('test/cli/shop.config.ts') };
export const SHARED_TEMPORAL = { TEMPORAL_ADDRESS: process.env.PERDURE_TEST_TEMPORAL_ADDRESS };

/** A folder in which to run `perdure`. Its processes and files go when the test file ends. */
export function project({ files = {}, env = {} } = {}) {
  const folder = makeProject(files);
  cleanups.push(() => rmSync(folder, { recursive: true, maxRetries: 5 }));
  function start(args, options = {} as any) {
    const cli = spawnCli(args, { cwd: folder, ...options, env: { ...env, ...options.env } });
    cleanups.push(cli.kill);
    return cli;
  }
  const run = (args, options?) => start(args, options).exited;
  const json = async (args, options?) => {
    const { code, stdout } = await run([...args, '--json'], options);
    return { code, ...JSON.parse(stdout) };
  };
  return { folder, start, run, json };
}

/** A loopback port that is taken by something that hangs up on everyone. */
export async function takenPort() {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  cleanups.push(() => server.close());
  return (server.address() as any).port;
}

export async function post(url, input) {
  const body = JSON.stringify({ agent: 'shop', input });
  const headers = { 'content-type': 'application/json' };
  return (await fetch(`${url}/v1/submissions`, { method: 'POST', headers, body })).json() as any;
}

export const settled = async (url, id) => (await fetch(`${url}/v1/submissions/${id}?wait=50`)).json() as any;
