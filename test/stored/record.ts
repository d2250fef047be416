// Records this release's fixtures: a database of each store, and the histories and exports of every scenario.
// It saves nothing unless all of them are whole. It needs Chromium, and a PostgreSQL with pgvector.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { sql } from 'kysely';
import { ROOT } from '../../scripts/mirror.js';
import { fetchHistories } from '../../workers/verify/history.js';
import { untilQuiet } from '../crash/scene.js';
import { startRemote } from '../features/browser/remote.js';
import { hasVectors } from '../features/memory/embeddings.js';
import { startPostgres } from '../support/postgres.js';
import { eventually, newDatabase } from '../support/stack.js';
import { startTemporal } from '../support/temporal.js';
import { LATER_MS, USERS_QUEUE } from './agents.js';
import { fixturePath, THIS_RELEASE } from './fixtures.js';
import {
  emptyTablesOfPostgres,
  emptyTablesOfSqlite,
  missingEventTypes,
  missingFromHistories,
} from './gaps.js';
import { SCENARIOS } from './scenarios/all.js';
import { play } from './scenarios/steps.js';
import { startStoredStack } from './stack.js';
import { usersBundle } from './users-bundle.js';

const OF_THIS_MACHINE = [ROOT, `${os.tmpdir()}/`, `${os.homedir()}/`, `@${os.hostname()}`];
const files = new Map<string, string | Buffer>();

function refuse(what, problems: string[]) {
  if (problems.length > 0) throw new Error(`Nothing was saved. ${what}: ${problems.join(', ')}`);
}

function keep(name, content) {
  const local = OF_THIS_MACHINE.filter((text) => content.includes(text));
  refuse(`${name} would hold what belongs to this machine`, local);
  files.set(name, content);
}

/** Stacks hold paths, and replay does not read them. */
const withoutStacks = (key, value) => (key === 'stackTrace' ? '' : value);

const isUsers = ({ history }) =>
  history.events[0].workflowExecutionStartedEventAttributes.taskQueue.name === USERS_QUEUE;

async function keepHistories({ backend }) {
  const found = [];
  for await (const { workflowId } of backend.temporal.client.workflow.list()) found.push(workflowId);
  const recorded = [];
  for (const workflowId of new Set(found))
    for (const history of await fetchHistories(backend, workflowId))
      recorded.push({ workflowId, history: JSON.parse(historyToJSON(history), withoutStacks) });
  refuse('No history has', await missingFromHistories(recorded));
  keep('histories.json', JSON.stringify(recorded.filter((each) => !isUsers(each))));
  keep('users-histories.json', JSON.stringify(recorded.filter(isUsers)));
}

async function keepExports({ backend, client }) {
  const names = SCENARIOS.map(({ name }) => name);
  const threads = await backend.store.db
    .selectFrom('threads')
    .select('id')
    .where('id', 'in', names)
    .execute();
  const exported = {};
  for (const { id } of threads) exported[id] = await (await client.exportThread(id)).text();
  keep('exports.json', JSON.stringify(exported));
}

async function keepSqlite({ backend, databaseUrl }) {
  const copy = `${databaseUrl.replace('file:', '')}.copy`;
  await sql`vacuum into ${copy}`.execute(backend.store.db);
  const file = readFileSync(copy);
  refuse('These SQLite tables have no rows', emptyTablesOfSqlite(file));
  keep('sqlite.db', file);
}

function keepPostgres(dump: string) {
  refuse('These PostgreSQL tables have no rows', emptyTablesOfPostgres(dump));
  // No table needs pgvector, so the dump can be opened on a server that lacks it.
  keep('postgres.sql', dump.replace(/^(CREATE|COMMENT ON) EXTENSION (IF NOT EXISTS )?vector .*$/gm, ''));
}

/** Begins every scenario, keeps the database while they wait, and finishes them. */
async function playAll(stack, keepDatabase) {
  const { store, temporal } = stack.backend;
  await play(
    stack,
    'begin',
    SCENARIOS.filter(({ isTimed }) => !isTimed),
  );
  await store.write('open_workspace', ({ db }) =>
    db.updateTable('sandboxDirectories').set({ directory: '/srv/sandboxes' }).execute(),
  );

  const waitsEndAt = Date.now() + LATER_MS;
  await play(
    stack,
    'begin',
    SCENARIOS.filter(({ isTimed }) => isTimed),
  );
  const due = store.db
    .selectFrom('outbox')
    .select('id')
    .where('kind', 'not in', ['close_request', 'post_webhook']);
  await eventually(async () => (await due.execute()).length === 0, 'nothing in the outbox that is due now');
  refuse('No log has the events', await missingEventTypes(store.db));
  await keepDatabase();
  if (Date.now() > waitsEndAt)
    throw new Error('Nothing was saved. The machine is too busy: a wait ended early');

  await play(stack, 'finish', SCENARIOS);
  await untilQuiet(stack);
  const running = () => temporal.client.workflow.count("ExecutionStatus='Running'");
  await eventually(async () => (await running()).count === 0, 'every workflow closes');
}

/** Runs `work` on the stored stack, in a Temporal of its own that also has a worker for users' workflows. */
async function onStack(options, workflowBundle, work) {
  const temporal = await startTemporal([
    '--dynamic-config-value=limit.historyCount.suggestContinueAsNew=100',
  ]);
  try {
    const connection = await NativeConnection.connect({ address: temporal.address });
    const users = await Worker.create({ connection, taskQueue: USERS_QUEUE, workflowBundle });
    const stack = await startStoredStack({ ...options, address: temporal.address });
    await users.runUntil(() => work(stack)).finally(() => connection.close().then(() => stack.stop()));
  } finally {
    await temporal.teardown();
  }
}

async function record(postgres, cdpUrl) {
  const databaseUrl = await postgres.createDatabase();
  if (!(await hasVectors(databaseUrl)))
    throw new Error(
      'Set PERDURE_TEST_POSTGRES_BIN to a PostgreSQL with pgvector, or let .ci/run install one',
    );
  const workflowBundle = await usersBundle();
  keep('scenarios.json', JSON.stringify(SCENARIOS.map(({ name }) => name)));

  const sqlite = await newDatabase('');
  await onStack({ databaseUrl: sqlite.url, cdpUrl }, workflowBundle, async (stack) => {
    await playAll(stack, () => keepSqlite(stack));
    await keepHistories(stack);
    await keepExports(stack);
  }).finally(sqlite.remove);
  await onStack({ databaseUrl, cdpUrl }, workflowBundle, (stack) =>
    playAll(stack, async () => keepPostgres(await postgres.dump(databaseUrl))),
  );
}

// Workers are named after their machine, in histories and in leases.
os.hostname = () => 'host';
syncBuiltinESMExports();
// The scenarios make activities fail, and the SDK would warn of each.
Runtime.install({ logger: new DefaultLogger('ERROR') });
const installedByCi = join(os.tmpdir(), 'perdure-pgvector/bin');
if (existsSync(installedByCi)) process.env.PERDURE_TEST_POSTGRES_BIN ??= installedByCi;

const postgres = await startPostgres();
try {
  const browser = await startRemote({ path: process.env.PERDURE_TEST_CHROMIUM });
  await record(postgres, browser.cdpUrl).finally(browser.stop);
} finally {
  await postgres.stop();
}

for (const [name, content] of files) {
  const path = fixturePath(THIS_RELEASE, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, gzipSync(content, { level: 9 }));
  console.log(`Recorded ${path}`);
}
process.exit();
