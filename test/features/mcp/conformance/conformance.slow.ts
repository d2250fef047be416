// The official MCP conformance suite, on loopback. Install it with `npm ci` in this folder.
import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { listen } from '../../../api/auth/support.js';
import { playScenario } from './client.js';
import { EXCLUDED } from './exclusions.js';
import { startServer } from './server.js';

const HERE = resolve('test/features/mcp/conformance');
const SUITE = join(HERE, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
const NODE = process.env.PERDURE_TEST_NEWER_NODE ?? process.execPath;
const REVISIONS = ['2025-11-25', '2026-07-28'];

/** Runs all that the suite has for a revision. Gives each scenario's checks. */
async function runSuite(revision, args) {
  const folder = mkdtempSync(join(tmpdir(), 'perdure-conformance-'));
  const command = [SUITE, ...args, '--requirements', revision, '--timeout', '240000', '--output-dir', folder];
  const output = await new Promise((done) =>
    execFile(NODE, command, { maxBuffer: 2 ** 26 }, (_error, _stdout, stderr) => done(stderr)),
  );
  const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('checks.json'),
  );
  if (files.length === 0)
    throw new Error(`The suite did not run. It needs Node 22, and \`npm ci\` in ${HERE}\n${output}`);
  const scenarios = files.map((file) => ({
    name: dirname(file)
      .replace(/-\d{4}-\d\d-\d\dT.*$/, '')
      .replace(args[0] === 'server' ? /^server-/ : '', ''),
    checks: JSON.parse(readFileSync(join(folder, file), 'utf8')),
  }));
  rmSync(folder, { recursive: true });
  return scenarios;
}

/** What is wrong: a failure that is not excluded, or an exclusion of a scenario that passes. */
function faultsIn(scenarios, side, revision) {
  const excluded = Object.values<string[]>(EXCLUDED[side]).flat();
  const faults = [];
  let whole = 0;
  for (const { name, checks } of scenarios) {
    const failed = checks.filter(({ status }) => status === 'FAILURE' || status === 'WARNING');
    const passes = failed.length === 0 && checks.some(({ status }) => status === 'SUCCESS');
    const counted = failed.filter(({ id }) => !excluded.includes(`${name}:${id}`));
    if (passes) whole++;
    if (passes && excluded.includes(name)) faults.push(`${name} passes, so it needs no exclusion`);
    if (!passes && !excluded.includes(name) && (counted.length > 0 || failed.length === 0))
      faults.push(`${name}: ${counted.map(({ id, errorMessage }) => `${id} (${errorMessage})`).join(', ')}`);
  }
  process.stdout.write(`MCP ${side}, ${revision}: ${whole} of ${scenarios.length} scenarios pass whole\n`);
  return faults;
}

test.each(REVISIONS)('as a client of revision %s', async (revision) => {
  const driver = await listen(async (request, response) => {
    const played = await playScenario(await json(request)).catch((error) => error);
    response.writeHead(played instanceof Error ? 500 : 200).end(played.stack ?? JSON.stringify(played));
  });
  const command = `${NODE} ${join(HERE, 'forward.js')} ${driver.url}`;
  const scenarios = await runSuite(revision, ['client', '--command', command]).finally(driver.close);
  expect(faultsIn(scenarios, 'client', revision)).toEqual([]);
});

test.each(REVISIONS)('as a server of revision %s', async (revision) => {
  const server = await startServer();
  const scenarios = await runSuite(revision, ['server', '--url', server.url]).finally(server.stop);
  expect(faultsIn(scenarios, 'server', revision)).toEqual([]);
});
