import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { defineAgent } from 'perdure';
import { bubblewrapSandbox, sandboxTools, unisolatedSandbox } from 'perdure/sandbox';
import { scriptedModel } from 'perdure/testing';
import { LOCAL_CALLER } from '../../../shared/identity.js';
import { callThenEcho, scripted } from '../../activities/subagents/support.js';
import { eventually, startStack } from '../../support/stack.js';

const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'perdure-sandbox-')));
afterAll(() => fs.rmSync(folder, { recursive: true }));
const directory = join(folder, 'workspaces');
const beside = join(folder, 'beside');
fs.mkdirSync(beside);
fs.writeFileSync(join(beside, 'note'), 'not yours');

const sandbox = unisolatedSandbox({ directory, limits: { maxFileBytes: 100_000 } });
let threads = 0;
function workspace() {
  const scope = { tenant: 't', threadId: `../${threads++}` };
  const sh = (command, options?) => sandbox.processes(scope).run('sh', ['-c', command], options);
  return { scope, sh, files: sandbox.files(scope) };
}

test('files are written with their folders, read in ranges, listed and removed', async () => {
  const { files, sh } = workspace();
  await files.write('a/b/c.sh', 'old');
  await sh('chmod +x a/b/c.sh');
  await files.write('./a//b/c.sh', 'echo new');
  expect((await sh('a/b/c.sh')).stdout).toBe('new\n');
  expect(`${await files.read('a/../a/b/c.sh', { offset: 5, length: 2 })}`).toBe('ne');
  expect(await files.list('a/b')).toEqual([{ name: 'c.sh', type: 'file' }]);
  await expect(files.remove('a')).rejects.toThrow('"a": directory not empty');
  await files.remove('a/b/c.sh');
  await expect(files.read('a/b/c.sh')).rejects.toThrow('"a/b/c.sh": no such file or directory');
  await expect(files.write('big', 'x'.repeat(100_001))).rejects.toThrow('over 100000 bytes');
});

test('each tenant and Thread has its own workspace, until it is discarded', async () => {
  const { files, scope } = workspace();
  await files.write('mine', '1');
  expect(await sandbox.files({ ...scope, tenant: 'other' }).list()).toEqual([]);
  expect(await workspace().files.list()).toEqual([]);
  await sandbox.discard(scope);
  expect(await files.list()).toEqual([]);
});

test.each([
  '../../../beside/note',
  join(beside, 'note'),
  'absolute/note',
  'relative/note',
  'direct',
  'dangling',
  'in/../../x',
])('a path that leaves the workspace is refused: %s', async (path) => {
  const { files, sh } = workspace();
  await sh(
    `mkdir in; ln -s ${beside} absolute; ln -s ../../../beside relative; ln -s ${beside}/note direct; ln -s ${beside}/new dangling`,
  );
  await expect(files.read(path)).rejects.toThrow('leads outside the workspace');
  await expect(files.write(path, 'x')).rejects.toThrow('leads outside the workspace');
  await expect(files.list(path)).rejects.toThrow('leads outside the workspace');
  await files.remove(path).catch(() => {});
  expect(fs.readdirSync(beside)).toEqual(['note']);
  expect(fs.readFileSync(join(beside, 'note'), 'utf8')).toBe('not yours');
});

test('links inside the workspace are followed; a loop and a named pipe are refused', async () => {
  const { files, sh } = workspace();
  await sh('mkdir d; echo hi > d/f; ln -s d near; ln -s "$PWD/d/f" far; ln -s loop loop; mkfifo pipe');
  expect(`${await files.read('near/f')}${await files.read('far')}`).toBe('hi\nhi\n');
  await expect(files.read('loop')).rejects.toThrow('too many links');
  await expect(files.read('pipe')).rejects.toThrow('not a regular file');
});

(process.platform === 'linux' ? test : test.skip)(
  'a folder swapped for a link during a read never leads outside',
  async () => {
    const { files, sh } = workspace();
    await sh(`mkdir real; printf yours > real/note; ln -s ${beside} link`);
    const swapping = sh('while [ ! -e stop ]; do mv real d; mv d real; mv link d; mv d link; done');
    const seen = new Set();
    for (let reads = 0; reads < 500 || !seen.has('yours'); reads++)
      seen.add(await files.read('d/note').then(String, () => 'refused'));
    await files.write('stop', '');
    await swapping;
    expect([...seen].sort()).toEqual(['refused', 'yours']);
  },
);

test('an unisolated command gets no variable of the worker, and its group ends at the time limit', async () => {
  const { sh } = workspace();
  expect((await sh('env | cut -d= -f1')).stdout).not.toContain('PERDURE_TEST');
  const { stdout, stoppedBy } = await sh('sleep 100 & echo $!; wait', { timeout: '1s' });
  expect(stoppedBy).toBe('timeout');
  const state = () => execFileSync('sh', ['-c', `ps -o stat= -p ${stdout.trim()} || true`]).toString();
  await eventually(() => /^(Z.*)?$/.test(state().trim()));
});

test('a capability that is not allowed is neither offered nor usable', async () => {
  const reader = bubblewrapSandbox({ directory, allow: ['read'] });
  const { scope } = workspace();
  expect((sandboxTools(reader).tools as any).map(({ name }) => name)).toEqual([
    'sandbox_read',
    'sandbox_list',
    'sandbox_view',
    'sandbox_hand_back',
  ]);
  await expect(reader.files(scope).write('a', '')).rejects.toThrow('does not allow "write"');
  await expect(reader.processes(scope).run('true')).rejects.toThrow('does not allow "run"');
  expect(() => unisolatedSandbox({ directory, allow: ['read', 'write', 'run'] })).toThrow('list all four');
});

test('approval of writes takes in commands, where they can write', () => {
  const guarded = (of) =>
    (sandboxTools(of, { approval: ['write'] }).tools as any[])
      .filter(({ approval }) => approval)
      .map(({ name }) => name);
  expect(guarded(sandbox)).toEqual(['sandbox_write', 'sandbox_edit', 'sandbox_remove', 'sandbox_run']);
  expect(guarded(bubblewrapSandbox({ directory, allow: ['read', 'run'] }))).toEqual([]);
});

test('a mistaken option is refused, and never read as no approval', () => {
  for (const options of [{ approval: ['exec'] }, { approval: true }, { approvals: ['run'] }])
    expect(() => sandboxTools(sandbox, options as any)).toThrow(/sandboxTools: .*approval/);
  expect(() => sandboxTools({ directory } as any)).toThrow('Expected a Sandbox');
});

test('without bubblewrap, or where it cannot isolate, the command is refused with what to install', async () => {
  const failing = join(folder, 'bwrap');
  fs.writeFileSync(failing, '#!/bin/sh\necho "bwrap: No permissions to create new namespace" >&2; exit 1', {
    mode: 0o755,
  });
  const run = (bubblewrap) =>
    bubblewrapSandbox({ directory, bubblewrap }).processes(workspace().scope).run('true');
  await expect(run(join(folder, 'absent'))).rejects.toThrow(/was not found.*apt-get install bubblewrap/);
  await expect(run(failing)).rejects.toThrow(/not run: bwrap: No permissions.*user namespaces/);
});

test("a batch's calls run in the order asked, and stop at one that fails", async () => {
  const call = (verb, input) => ({ name: `sandbox_${verb}`, input });
  const long = `x${'é'.repeat(20_000)}`;
  const model = scriptedModel([
    {
      toolCalls: [
        call('run', { command: 'sleep 0.3; echo "echo one" > a.sh' }),
        call('edit', { path: 'a.sh', find: 'one', replace: 'two' }),
        call('run', { command: 'sh a.sh' }),
        call('write', { path: 'long', text: long }),
        call('read', { path: 'long' }),
        call('read', { path: 'long', offset: 32_767 }),
        call('edit', { path: 'long', find: 'é', replace: 'e' }),
        call('remove', { path: 'long' }),
      ],
    },
    'Done.',
  ]);
  const agent = defineAgent({ id: 'coder', instructions: 'Code.', tools: [sandboxTools(sandbox)] });
  const stack = await startStack({ model, agents: [agent] }, { runtime: 'ephemeral' });
  await stack.settled(await stack.client.submit('coder', 'go')).finally(stack.stop);
  const outputs: any[] = model.requests[1].results.map(({ output }) =>
    typeof output === 'string' && output.startsWith('{') ? JSON.parse(output) : output,
  );
  expect(outputs[2]).toEqual({ exitCode: 0, stdout: 'two\n', stderr: '', stoppedBy: null });
  expect([outputs[4].nextOffset, outputs[5].nextOffset]).toEqual([32_767, null]);
  expect(outputs[4].text + outputs[5].text).toBe(long);
  expect(outputs[6]).toContain('more than once');
  expect(outputs[7]).toContain('an earlier call of this batch did not succeed');
});

test('a Run finds the files put there for it, and never those of an erased Thread that had its id', async () => {
  const lister = scripted('lister', callThenEcho(['sandbox_list']), { tools: [sandboxTools(sandbox)] });
  const stack = await startStack({ agents: [lister] }, { runtime: 'ephemeral' });
  const listed = async () => (await stack.client.run('lister', 'go', { threadId: 'again' })).output;
  try {
    const files = sandbox.files({ tenant: LOCAL_CALLER.tenant, threadId: 'again' });
    await files.write('first.txt', '1');
    expect(await listed()).toContain('first.txt');
    expect(await listed()).toContain('first.txt');
    expect(`${await files.read('first.txt')}`).toBe('1');
    expect((await fetch(`${stack.url}/v1/threads/again`, { method: 'DELETE' })).ok).toBe(true);
    expect(await listed()).not.toContain('first.txt');
  } finally {
    await stack.stop();
  }
});
