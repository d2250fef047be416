import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { mcpToolkit } from 'perdure/mcp';
import { afterwards, startWith } from './support.js';

test.each([
  ['tolerant', 1],
  ['strict', 2],
  ['refusing', 2],
  ['silent', 2],
])('asked for its revision, a %s program is started %s time(s), and used', async (manner, starts) => {
  const folder = mkdtempSync(join(tmpdir(), 'perdure-mcp-'));
  afterwards(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'starts');
  const args = [resolve('test/features/mcp/counted-server.js'), file, manner];
  const { run } = await startWith(mcpToolkit({ name: 'it', command: process.execPath, args }));
  expect((await run([['it_ping']], [['it_ping']])).results).toEqual(['pong', 'pong']);
  expect(readFileSync(file, 'utf8')).toBe('started\n'.repeat(starts));
});
