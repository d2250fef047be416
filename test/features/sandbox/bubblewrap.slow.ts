import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { bubblewrapSandbox } from 'perdure/sandbox';
import { startCluster } from '../../support/crash.js';
import { eventually } from '../../support/stack.js';
import { commandLines } from '../../support/processes.js';

const folder = fs.mkdtempSync(join(tmpdir(), 'perdure-sandbox-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));
const MIB = 2 ** 20;
const scope = { tenant: 't', threadId: 'a' };
const open = (options?) => bubblewrapSandbox({ directory: join(folder, 'workspaces'), ...options });
const sh = (command, options?, signal?) =>
  open(options)
    .processes({ ...scope, signal })
    .run('bash', ['-c', command]);

let sleepers = 0;
/** A command that leaves its session, and the means to see from the host whether it runs. */
function sleeper() {
  const seconds = `600.${process.pid}${sleepers++}`;
  const isAlive = async () => (await commandLines()).includes(`sleep\0${seconds}\0`);
  return {
    start: `setsid sleep ${seconds} &`,
    started: () => eventually(isAlive),
    ended: () => eventually(async () => !(await isAlive())),
  };
}

test('a command shares the workspace with the file capability, and reports how it ended', async () => {
  const sandbox = open();
  await sandbox.files(scope).write('/workspace/in', 'abc');
  const result = await sandbox
    .processes(scope)
    .run('sh', ['-c', 'cat in - > out; ln -s /workspace/out link; echo oops >&2; exit 1'], { stdin: 'def' });
  expect(result).toEqual({ exitCode: 1, stdout: '', stderr: 'oops\n', stoppedBy: null });
  expect(`${await sandbox.files(scope).read('link')}`).toBe('abcdef');
  expect((await sandbox.processes(scope).run('echo', ['$HOME; ls', '--bind'])).stdout).toBe(
    '$HOME; ls --bind\n',
  );
  expect((await sandbox.processes(scope).run('absent')).exitCode).toBe(127);
});

test("it sees neither the worker's variables nor its files, and has no privileges", async () => {
  fs.writeFileSync(join(folder, 'note'), 'for the host');
  const names = (await sh('env | cut -d= -f1 | sort', { env: { MINE: '1' } })).stdout;
  expect(names.trim().split('\n').sort()).toEqual(['HOME', 'LANG', 'MINE', 'PATH', 'PWD', 'SHLVL', '_']);
  expect((await sh('cat /proc/1/environ')).stdout).not.toContain('PERDURE_TEST');
  expect((await sh('grep CapEff /proc/self/status')).stdout).toMatch(/\s0+\n/);
  expect((await sh(`cat ${folder}/note`)).stderr).toContain('No such file');
  const shared = await sh(`cat ${folder}/note; echo x > ${folder}/note`, {
    readOnly: [join(folder, 'note')],
  });
  expect(shared).toMatchObject({ stdout: 'for the host', stderr: expect.stringContaining('Read-only') });
  expect((await sh('for d in / /usr /dev /tmp .; do [ -w $d ] && echo $d; done')).stdout).toBe('/tmp\n.\n');
  expect((await sh('touch x', { allow: ['read', 'run'] })).stderr).toContain('Read-only');
  expect((await sh('ls', { allow: ['run'] })).stdout).toBe('');
});

test('it reaches a server only with the network capability', async () => {
  const server = createServer((socket) => socket.end('hello'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const command = `cat < /dev/tcp/127.0.0.1/${(server.address() as any).port}`;
  const [closed, allowed] = [await sh(command), await sh(command, { allow: ['run', 'network'] })];
  server.close();
  expect(closed).toMatchObject({ exitCode: 1, stdout: '' });
  expect(allowed).toMatchObject({ exitCode: 0, stdout: 'hello' });
});

test('output, files, memory and processes are limited', async () => {
  expect(await sh('yes', { limits: { maxOutputBytes: 6 } })).toMatchObject({
    stoppedBy: 'output',
    stdout: 'y\ny\ny\n',
    exitCode: null,
  });
  expect(
    (await sh('head -c 5000 /dev/zero > big; wc -c < big', { limits: { maxFileBytes: 1000 } })).stdout,
  ).toBe('1000\n');
  const limits = { maxMemoryBytes: 64 * MIB };
  const hold = (size) => `dd if=/dev/zero bs=${size}M count=1 | sleep 20`;
  expect((await sh('dd if=/dev/zero of=/dev/null bs=100M count=1', { limits })).stderr).toContain(
    'memory exhausted',
  );
  expect((await sh(`${hold(30)} & ${hold(30)} & ${hold(30)}`, { limits })).stoppedBy).toBe('memory');
  expect(
    (await sh('for i in {1..12}; do sleep 20 & done; wait', { limits: { maxProcesses: 10 } })).stoppedBy,
  ).toBe('processes');
});

test('the whole tree ends on abort, at the time limit, and with the command itself', async () => {
  const [aborted, late, left] = [sleeper(), sleeper(), sleeper()];
  const abort = new AbortController();
  const results = Promise.all([
    sh(`${aborted.start} sleep 600`, {}, abort.signal),
    sh(`${late.start} sleep 600`, { limits: { timeout: '3s' } }),
    sh(`${left.start} until [ -e go ]; do sleep 0.05; done`),
  ]);
  await Promise.all([aborted.started(), late.started(), left.started()]);
  abort.abort();
  await open().files(scope).write('go', '');
  expect((await results).map(({ stoppedBy }) => stoppedBy)).toEqual(['aborted', 'timeout', null]);
  await Promise.all([aborted.ended(), late.ended(), left.ended()]);
});

test('killed or aborted under a command, a Run leaves no process and repeats only what it may', async () => {
  const cluster = await startCluster('test/features/sandbox/coder.config.ts');
  try {
    // Killed under a command: its tree dies, it is not run again, and the workspace is still there.
    const killed = sleeper();
    const receipt = await cluster.client.submit(
      'coder',
      `echo first >> log\necho second >> log; ${killed.start} sleep 600\techo third >> log\ncat log`,
    );
    await killed.started();
    await cluster.worker.kill();
    await killed.ended();
    await cluster.worker.start();
    await cluster.untilStatus(receipt, 'parked');
    const [request, ...others] = await cluster.untilRequests(receipt);
    // The command behind it in the batch had not begun, so nothing about it is unknown.
    expect([request.kind, others]).toEqual(['unknown_outcome', []]);
    await cluster.client.respond(request.id, { resolution: 'completed', result: 'It ran.' });
    expect((await cluster.settled(receipt)).output).toMatch(/"first\\+nsecond\\+n\\*"/);

    const cut = sleeper();
    const repeatable = await cluster.client.submit(
      'analyst',
      `[ -e begun ] || { touch begun; ${cut.start} sleep 600; }; cat uploads/a.txt`,
      { files: [{ name: 'a.txt', data: Buffer.from('uploaded') }] },
    );
    await cut.started();
    await cluster.worker.kill();
    await cut.ended();
    await cluster.worker.start();
    expect(JSON.parse((await cluster.settled(repeatable)).output).stdout).toBe('uploaded');

    const aborted = sleeper();
    const second = await cluster.client.submit('coder', `${aborted.start} sleep 600`);
    await aborted.started();
    await cluster.client.abort(second.submissionId);
    expect((await cluster.settled(second)).outcome).toBe('aborted');
    await aborted.ended();
    expect((await cluster.client.requests({ threadId: second.threadId })).requests).toEqual([]);
  } finally {
    await cluster.stop();
  }
});
