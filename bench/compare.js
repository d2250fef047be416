// Every system side by side. They take turns, one Run each, so that the machine's slow spells fall on all alike.
import { chosen, figure, median, printTable, quantile } from './report.js';
import { startSystem } from './system.js';

/** By Turns: how many Runs a round makes of each system. */
const SIZES = new Map([
  [5, 5],
  [50, 3],
  [200, 1],
]);
const CROWD = { turns: 5, runs: 100, atOnce: 50 };
const WARM_UP = { turns: 10, runs: 10, atOnce: 10 };
const WARM_UP_MS = 4000;
/** A Run of 2,000 Turns takes over a minute, so it stands between two short ones, in every third round. */
const GROWTH = [200, 2000, 200];

/** A `seldom` row is in no ratio, and is measured in every third round. */
const ROWS = {
  floor: { title: 'Floor: two empty activities a Turn', system: 'floor' },
  readonly: { title: 'Perdure', system: 'perdure' },
  ordinary: { title: 'Perdure, ordinary tool', system: 'perdure', seldom: true },
  'local-floor': { title: 'Floor, low-latency: one empty local activity a Run', system: 'floor' },
  local: { title: 'Perdure, low-latency', system: 'perdure' },
  'local-ordinary': { title: 'Perdure, low-latency, ordinary tool', system: 'perdure', seldom: true },
  plugin: { title: '@temporalio/ai-sdk', system: 'plugin' },
  langgraph: { title: 'LangGraph, SQLite', system: 'langgraph' },
  dbos: { title: 'DBOS, PostgreSQL', system: 'dbos' },
};

const pathOf = (system) =>
  ['floor', 'perdure'].includes(system)
    ? `${import.meta.dirname}/systems/${system}.js`
    : `${process.env.PERDURE_BENCH_PEERS}/${system}.js`;

export async function compare({ rounds, only, address, folder, postgres }, cleanups) {
  const rows = chosen(ROWS, only);
  const systems = {};
  const settings = { address, folder, databaseUrl: `file:${folder}/perdure.db` };
  for (const system of new Set(rows.map((row) => ROWS[row].system))) {
    const postgresUrl = system === 'dbos' ? await postgres.createDatabase() : undefined;
    systems[system] = cleanups.use(await startSystem(pathOf(system), { ...settings, postgresUrl }));
  }
  const time = (row, job) => systems[ROWS[row].system].call('time', { variant: row, ...job });

  const samples = {};
  function note(key, ...values) {
    samples[key] ??= [];
    samples[key].push(...values);
  }
  for (const row of rows) {
    let spent = 0;
    while (spent < WARM_UP_MS) spent += (await time(row, WARM_UP)).ms;
  }
  const timeLimited = (turns) => time('readonly', { variant: 'limited', turns });
  if (!only) await timeLimited(100);
  await systems.perdure?.call('receiptTimes');
  for (let round = 1; round <= rounds; round++) {
    console.error(`Round ${round} of ${rounds}`);
    const isFull = round % 3 === 1;
    const due = rows.filter((row) => isFull || only || !ROWS[row].seldom);
    // No system always follows the same neighbour, whose writes may still be draining.
    const order = round % 2 === 1 ? due : due.toReversed();
    for (const [turns, runs] of SIZES) {
      for (const row of Array(runs).fill(order).flat()) {
        const { ms, bytes } = await time(row, { turns, weigh: turns === 200 });
        note(`${row} ${turns}`, ms / turns);
        if (bytes) note(`${row} bytes`, bytes);
      }
    }
    if (systems.perdure) note('receipt alone', ...(await systems.perdure.call('receiptTimes')));
    for (const row of order) {
      note(`${row} rate`, (1000 * CROWD.runs) / (await time(row, CROWD)).ms);
      if (ROWS[row].system === 'perdure')
        note(`receipt ${row}`, ...(await systems.perdure.call('receiptTimes')));
    }
    for (const turns of isFull && !only ? GROWTH : [])
      note(`limited ${turns}`, (await timeLimited(turns)).ms / turns);
  }
  return report(rows, samples);
}

function report(rows, samples) {
  const of = (key) => (samples[key] ? figure(median(samples[key])) : undefined);
  printTable(
    ['System', 'ms a Turn, T = 5', 'T = 50', 'T = 200', 'Payload MB, T = 200', 'Runs/s, 50 at once'],
    rows.map((row) => [
      ROWS[row].title,
      ...[...SIZES.keys()].map((turns) => of(`${row} ${turns}`)),
      figure(of(`${row} bytes`) / 1e6),
      of(`${row} rate`),
    ]),
  );
  const spread = (key) => `${of(key)} ms, 95th percentile ${figure(quantile(samples[key], 0.95))} ms`;
  if (samples['receipt readonly'])
    console.log(`Receipt alone: ${spread('receipt alone')}. With 50 at once: ${spread('receipt readonly')}.`);
  if (samples['limited 200'])
    console.log(
      `With a context limit: ${[...new Set(GROWTH)].map((t) => `${of(`limited ${t}`)} ms a Turn at ${t}`).join(', ')}.`,
    );

  const ratio = (over, under) =>
    of(over) && of(under) ? figure(median(samples[over]) / median(samples[under])) : undefined;
  return {
    turnVsFloor: ratio('readonly 50', 'floor 50'),
    turnVsPlugin: ratio('readonly 200', 'plugin 200'),
    growth: ratio('limited 2000', 'limited 200'),
    localTurnVsDbos: ratio('local 200', 'dbos 200'),
    localRunVsDbos: ratio('dbos rate', 'local rate'),
  };
}
