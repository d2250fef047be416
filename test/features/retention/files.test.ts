import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import {
  bindAgent,
  defineAgent,
  defineMemory,
  defineSubagent,
  defineTool,
  memoryTools,
  openMemory,
} from 'perdure';
import { unisolatedSandbox } from 'perdure/sandbox';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { sandboxDirectories } from '../../../features/sandbox/workspaces.js';
import { LOCAL_CALLER } from '../../../shared/identity.js';
import { eraseThread } from '../../../features/retention/erase.js';
import { scrubBeforeExit } from '../../../store/scrub.js';
import { openDeployment } from '../../../workers/temporal/deployment.js';
import { eventually, startStack } from '../../support/stack.js';
import { filesHolding } from './support.js';

let folder, stack;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'perdure-erasure-'));
});
afterEach(async () => {
  await stack.stop();
  execFileSync('chmod', ['-R', 'u+rwX', folder]);
  rmSync(folder, { recursive: true });
});

const sandbox = () => unisolatedSandbox({ directory: join(folder, 'workspaces') });
const scopeOf = (threadId) => ({ tenant: 'default', threadId });
const holding = (word) => filesHolding(folder, word);
const untilGone = (word) => eventually(() => holding(word).length === 0, `no file holds ${word}`);
// A workspace's folder goes a moment after its files.
const untilWorkspaces = (count) =>
  eventually(() => readdirSync(join(folder, 'workspaces')).length === count, `${count} workspaces are left`);

const memory = defineMemory({ name: 'notes' });

// Its Sandbox is made in the handler, so a process that has not run it does not know the directory.
const save = defineTool({
  name: 'save',
  description: 'Save.',
  input: z.object({ input: z.string() }),
  async run({ input }, ctx) {
    await sandbox().files(ctx).write('closed/note.txt', input);
    await sandbox()
      .processes(ctx)
      .run('sh', ['-c', `ln -s ${folder} link; chmod 0 closed`]);
    return 'Saved.';
  },
});

/** Calls each of these tools on its input, and then repeats the input. */
const calling = (...names) =>
  scriptedModel(({ input, messages }: any) => {
    const argumentsOf = (name) => (name === 'notes_remember' ? { text: input } : { input });
    const toolCalls = names.map((name) => ({ name, input: argumentsOf(name) }));
    return messages.at(-1).role === 'user' ? { toolCalls } : input;
  });

const child = defineAgent({ id: 'child', instructions: 'Save.', tools: [save] });
const ask = defineSubagent({ name: 'ask', description: 'Ask.', agent: child });
const parent = defineAgent({ id: 'parent', instructions: 'Save.', tools: [save, memoryTools(memory), ask] });
const agents = [
  bindAgent(child, calling('save')),
  bindAgent(parent, calling('save', 'notes_remember', 'ask')),
];

async function start(options = {}, config = {}) {
  const databaseUrl = `file:${join(folder, 'perdure.db')}`;
  stack = await startStack({ agents, memories: [memory], ...config }, { databaseUrl, ...options });
}

test("an erased tree's text leaves the workspaces, the full-text index, the database file and its log", async () => {
  await start({ runtime: 'ephemeral' });
  await stack.client.run('parent', 'zyxqurk', { threadId: 'gone' });
  await stack.client.run('child', 'neighbour', { threadId: 'kept' });
  const index = await stack.backend.store.db.selectFrom('memorySearchData').selectAll().execute();
  expect(Buffer.concat(index.map(({ block }) => block)).includes('zyxqurk')).toBe(true);
  expect(readdirSync(join(folder, 'workspaces'))).toHaveLength(3);

  await stack.client.eraseThread('gone');
  await untilGone('zyxqurk');
  await untilWorkspaces(1);
  expect(await sandbox().files(scopeOf('kept')).list()).toHaveLength(2);
  await stack.client.run('parent', 'another', { threadId: 'later' });
  expect((await stack.client.memory('notes').recall('another')).hits).toHaveLength(1);
});

test('retention removes the same', async () => {
  await start({ runtime: 'ephemeral' }, { retention: { maxAge: '300ms' } });
  await stack.client.run('parent', 'zyxqurk');
  await untilGone('zyxqurk');
  await untilWorkspaces(0);
});

test('a fork that is erased loses its workspace, and one that is kept does not', async () => {
  await start({ runtime: 'ephemeral' });
  for (const forks of ['erase', 'keep']) {
    await stack.client.run('child', 'original', { threadId: forks });
    const { threadId } = await stack.client.fork(forks);
    await stack.client.run('child', 'fork', { threadId });
    await stack.client.eraseThread(forks, { forks });
    expect(readdirSync(join(folder, 'workspaces'))).toHaveLength(forks === 'keep' ? 1 : 0);
  }
});

test('a process that knows nothing of the Sandbox, with no worker up, leaves nothing as it exits', async () => {
  await start();
  await stack.client.run('parent', 'zyxqurk', { threadId: 'gone' });
  await stack.stopWorkers();
  sandboxDirectories.clear();
  const command = await openDeployment(
    { agents, memories: [memory] },
    { databaseUrl: stack.databaseUrl, env: {} },
  );
  await command.courier.close();
  await eraseThread(command.store, { ...LOCAL_CALLER, threadId: 'gone' });
  await command.close();
  expect(holding('zyxqurk')).toEqual([]);
});

test('files put there before any Run go too, and a late worker spares those put there since', async () => {
  await start({ worker: false });
  const files = sandbox().files(scopeOf('again'));
  await files.write('old.txt', 'old');
  await stack.client.abort((await stack.client.submit('child', 'go', { threadId: 'again' })).submissionId);
  const stopWorker = await stack.startWorker();
  await eventually(async () => (await stack.client.thread('again')).status === 'settled');
  await stopWorker();
  await stack.client.eraseThread('again');
  expect(await files.list()).toEqual([]);
  await files.write('new.txt', 'new');

  await stack.startWorker();
  const owed = stack.backend.store.db
    .selectFrom('outbox')
    .select('id')
    .where('kind', '=', 'erase_workspaces');
  await eventually(async () => (await owed.execute()).length === 0);
  expect(await files.list()).toEqual([{ name: 'new.txt', type: 'file' }]);
});

test('a scrub that a long reader defeats is reported, and is still owed', async () => {
  await start({ runtime: 'ephemeral' });
  await stack.client.run('child', 'zyxqurk', { threadId: 'gone' });
  const reader = new Sqlite(join(folder, 'perdure.db'));
  reader.exec('begin; select * from threads');
  await stack.client.eraseThread('gone');
  const warning = await eventually(() => stack.logs.find(({ level }) => level === 'warn'));
  expect(warning.error).toContain('keeps the write-ahead log in use');
  expect(holding('zyxqurk')).not.toEqual([]);
  reader.close();
  await scrubBeforeExit(stack.backend.store);
  expect(holding('zyxqurk')).toEqual([]);
});

test('withdrawn Memory leaves the files, which no other user can read', async () => {
  await start({ runtime: 'ephemeral' });
  const notes = stack.client.memory('notes');
  const { id } = await notes.write({ text: 'zyxqurk' });
  expect(holding('zyxqurk')).not.toEqual([]);
  await notes.withdraw(id);
  await untilGone('zyxqurk');
  for (const name of ['perdure.db', 'perdure.db-wal'])
    expect(statSync(join(folder, name)).mode & 0o777).toBe(0o600);
});

test('the id that a tool gave a Memory document goes too, and its revisions go on', async () => {
  const file = defineTool({
    name: 'file',
    description: 'File.',
    input: z.object({ input: z.string() }),
    run: ({ input }, ctx) => openMemory(memory, ctx).write({ id: input, text: 'Filed.' }, ctx),
  });
  const clerk = defineAgent({ id: 'clerk', instructions: 'File.', tools: [file] });
  await start({ runtime: 'ephemeral' }, { agents: [bindAgent(clerk, calling('file'))] });
  const { threadId } = await stack.client.run('clerk', 'zyxqurk');
  const notes = stack.client.memory('notes');
  expect(await notes.read('zyxqurk')).toMatchObject({ revision: 1 });
  await stack.client.eraseThread(threadId);
  await untilGone('zyxqurk');
  expect(await notes.read('zyxqurk')).toMatchObject({ id: 'zyxqurk', revision: 2, text: '' });
  await notes.write({ id: 'zyxqurk', text: 'Again.', expectedRevision: 2 });
  expect((await notes.list()).documents).toMatchObject([{ id: 'zyxqurk', revision: 3 }]);
});
