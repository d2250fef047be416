// A Perdure API with its HTTP client, a worker, or both. A Run is timed from its POST until its workflow has closed.
import { createClient } from 'perdure';
import { openDeployment, startApi, startWorker } from 'perdure/server';
import { historyBytes } from '../history-bytes.js';
import { serve, settings, timing } from '../system.js';
import { expectAnswer } from '../workload.js';
import config from './perdure-config.js';

const { address, databaseUrl, worker = true } = settings();
const deployment = await openDeployment(config, { databaseUrl, temporal: { address }, env: {} });
if (worker) await startWorker(deployment);
const client = createClient({ baseUrl: (await startApi(deployment, { port: 0 })).url });

const receiptTimes = [];

async function run(turns, agent, threadId) {
  const started = performance.now();
  const receipt = await client.submit(agent, `${turns}`, { threadId });
  receiptTimes.push(performance.now() - started);
  const { output, failure } = await client.settlement(receipt.submissionId);
  expectAnswer(output ?? failure);
  // A caller has its answer by now, but the peers are timed until all is written.
  await deployment.temporal.client.workflow.getHandle(receipt.submissionId).result();
  return receipt;
}

async function bytes({ submissionId, threadId }) {
  const events = deployment.store.db.selectFrom('events').where('threadId', '=', threadId);
  const log = await events.select(({ fn }) => fn.sum(fn('length', ['body'])).as('bytes')).executeTakeFirst();
  return Number(log.bytes) + (await historyBytes(deployment.temporal.client, submissionId));
}

serve({
  ...timing({ run, bytes }),

  /** The time to each Receipt since the last call. */
  receiptTimes: () => receiptTimes.splice(0),

  async timeOn(threadId, turns, agent) {
    const started = performance.now();
    await run(turns, agent, threadId);
    return { ms: performance.now() - started, events: (await client.thread(threadId)).lastOffset };
  },

  async firstToken(agent) {
    const started = performance.now();
    const { submissionId } = await client.submit(agent, '0');
    let ms;
    for await (const { type } of client.stream(submissionId))
      if (type === 'text') ms ??= performance.now() - started;
    return ms;
  },

  /** Starts `count` Runs, 50 at a time, that each end up waiting for an approval. */
  async leaveWaiting(count) {
    let left = count;
    const lane = async () => {
      while (left-- > 0) {
        const { submissionId } = await client.submit('approval', '1');
        for await (const { event } of client.stream(submissionId)) if (event?.type === 'request') break;
      }
    };
    await Promise.all(Array.from({ length: 50 }, lane));
  },

  residentBytes: () => process.memoryUsage.rss(),
});
