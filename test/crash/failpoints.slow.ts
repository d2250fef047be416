import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { RUN_COMMITS, SUBAGENT_COMMITS } from '../../store/commits.js';
import { startCluster } from '../support/crash.js';
import { startPostgres } from '../support/postgres.js';
import { newDatabase } from '../support/stack.js';
import { plan } from './plan.js';
import { RUN_SCENARIOS } from './run-scenarios.js';
import { PUPPETS, sceneOn, untilQuiet } from './scene.js';
import { SUBAGENT_SCENARIOS } from './subagent-scenarios.js';
import { TAKEOVER_SCENARIOS } from './takeover-scenarios.js';
import { THREAD_SCENARIOS } from './thread-scenarios.js';

const SCENARIOS = [...RUN_SCENARIOS, ...SUBAGENT_SCENARIOS, ...THREAD_SCENARIOS, ...TAKEOVER_SCENARIOS];

test('every commit of a Run or a Subagent has a scenario', () => {
  const covered = new Set(SCENARIOS.map(({ commit }) => commit));
  expect([...RUN_COMMITS, ...SUBAGENT_COMMITS].filter((commit) => !covered.has(commit))).toEqual([]);
});

const CASES = SCENARIOS.flatMap((scenario) => ['before', 'after'].map((phase) => ({ ...scenario, phase })));
const SETUPS = [
  { store: 'SQLite', profile: 'standard' },
  { store: 'PostgreSQL', profile: 'standard' },
  { store: 'SQLite', profile: 'low-latency' },
];

/** Each case restarts a process, which takes seconds of CPU. So the setups share the cases, unless all are asked for. */
function casesOf(setup) {
  if (process.env.PERDURE_TEST_EVERY_SETUP) return CASES;
  return CASES.filter((_, index) => SETUPS[index % SETUPS.length] === setup);
}

describe.each(SETUPS)('on $store, with the $profile profile', (setup) => {
  const { store, profile } = setup;
  const env = { PERDURE_TEST_AGENT_OPTIONS: JSON.stringify({ profile }) };
  // A cluster serves one case at a time, and the process that replaces a victim is the next case's.
  const idle = [];
  const files = [];
  let postgres;

  beforeAll(async () => {
    if (store === 'PostgreSQL') postgres = await startPostgres();
    // One first, or each of their workers would bundle the workflows.
    idle.push(await newCluster());
  });
  afterAll(async () => {
    try {
      await Promise.all(idle.map((cluster) => cluster.stop({ check: false })));
    } finally {
      await postgres?.stop();
      for (const file of files) file.remove();
    }
  });

  async function newCluster() {
    if (postgres) return startCluster(PUPPETS, { env, databaseUrl: await postgres.createDatabase() });
    const file = await newDatabase('');
    files.push(file);
    return startCluster(PUPPETS, { env, databaseUrl: file.url });
  }

  test('the cluster runs that profile', async () => {
    const { submit, settled, cluster } = sceneOn(idle[0]);
    const receipt = await submit(plan('Done.'));
    await settled(receipt);
    const { events } = await cluster.workflow(receipt).fetchHistory();
    expect(events.some((event) => event.activityTaskScheduledEventAttributes)).toBe(profile === 'standard');
    await untilQuiet(cluster);
  });

  for (const { commit, of, nth, outcome, run, phase } of casesOf(setup)) {
    const title = `killed ${phase} ${commit}${of ? ` of ${of}` : ''}: ${outcome[phase] ?? outcome}`;
    test.concurrent(title, async () => {
      const cluster = idle.pop() ?? (await newCluster());
      let crashes = 0;
      const crash = async (act) => {
        const result = await cluster.killed(phase, commit, act, nth);
        crashes++;
        return result;
      };
      try {
        await run({ ...sceneOn(cluster), phase, crash });
        expect(crashes).toBe(1);
        await untilQuiet(cluster);
        await cluster.check();
        idle.push(cluster);
      } catch (error) {
        console.error(`${title}\n${cluster.logs()}`);
        await cluster.stop({ check: false });
        throw error;
      }
    });
  }
});
