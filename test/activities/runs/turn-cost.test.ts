// A Turn's speed rests on these counts. A feature that an agent does not use must add nothing to them.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { asyncLocalStorage as activityContext } from '@temporalio/activity';
import Sqlite from 'better-sqlite3';
import { defineTool } from 'perdure';
import { z } from 'zod';
import { newDatabase, startStack } from '../../support/stack.js';
import { calls, scripted } from '../subagents/support.js';

const TURNS = 10;

const READ_RUN = 'select submissions';
const APPEND = ['select events', 'insert events'];
const transaction = (...statements) => ['begin', 'select threads', ...statements, 'update threads', 'commit'];

const REPLY = ['select model_backoffs', ...transaction(...APPEND, 'delete drafts'), READ_RUN];
const READONLY = [READ_RUN, ...transaction(...APPEND, ...APPEND), READ_RUN];
const ORDINARY = [
  READ_RUN,
  ...transaction('select submissions', ...APPEND),
  ...transaction('select requests', ...APPEND, 'update business_keys'),
  READ_RUN,
  ...transaction(...APPEND),
  READ_RUN,
];

const COSTS = [
  { profile: 'standard', execution: 'readonly', call: READONLY, statements: 20, commits: 2 },
  { profile: 'standard', execution: 'ordinary', call: ORDINARY, statements: 34, commits: 4 },
  { profile: 'low-latency', execution: 'readonly', call: READONLY, statements: 20, commits: 2 },
] as const;

/** A statement's verb and its first table. */
const inShort = (sql) => [sql.split(' ')[0], /(?:from|into|update) "(\w+)"/.exec(sql)?.[1]].join(' ').trim();

const countOf = (turn, sql) => turn.filter((each) => each === sql).length;

/** A write can share a transaction that background work began, and then its own `begin` and `commit` are not seen. */
const beganItsOwnWrites = (turn) => countOf(turn, 'begin') === countOf(turn, 'select threads');

/** For each model call, the statements that activities sent between it and the next. */
let sent: string[][] = [];

function script({ turn }) {
  sent.push([]);
  return turn < TURNS ? calls(['look']) : 'Done.';
}

const agents = COSTS.map(({ profile, execution }) =>
  scripted(`${profile}-${execution}`, script, {
    profile,
    tools: [
      defineTool({ name: 'look', description: '', input: z.object({}), execution, run: () => 'Seen.' }),
    ],
  }),
);

const memory = new Sqlite(':memory:');
const statement = Object.getPrototypeOf(memory.prepare('select 1'));
const real = { all: statement.all, run: statement.run };
let database, stack;

beforeAll(async () => {
  database = await newDatabase('');
  stack = await startStack({ agents }, { databaseUrl: database.url });
  for (const [name, method] of Object.entries(real)) {
    statement[name] = function (...parameters) {
      if (activityContext.getStore()) sent.at(-1)?.push(inShort(this.source));
      return method.apply(this, parameters);
    };
  }
});
afterAll(async () => {
  Object.assign(statement, real);
  memory.close();
  await stack.stop();
  database.remove();
});

test.each(COSTS)(
  'a $profile Turn with one $execution call takes $statements statements, $commits of them commits',
  async ({ profile, execution, call, statements, commits }) => {
    sent = [];
    await stack.client.run(`${profile}-${execution}`, 'Go');
    // Polls on a timer can fall into any Turn, so the one with the fewest statements counts.
    const turns = sent.slice(1, TURNS).filter(beganItsOwnWrites);
    const [turn] = turns.sort((a, b) => a.length - b.length);
    expect(turn).toEqual([...REPLY, ...call, 'select model_backoffs']);
    expect(turn).toHaveLength(statements);
    expect(countOf(turn, 'commit')).toBe(commits);
  },
);
