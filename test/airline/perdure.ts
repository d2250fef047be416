import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCluster } from '../support/crash.js';

/**
 * Perdure as a system for `play`: a real API and a real worker, and a person who answers the inbox. With `exportTo`, a
 * folder, each Thread is exported there at the end.
 */
export async function startPerdure({ model, backend }, { onError, exportTo, ...clusterOptions } = {} as any) {
  const env = { ...model.env(), AIRLINE_URL: backend.url, AIRLINE_ON_ERROR: onError };
  const cluster = await startCluster('test/airline/airline.config.ts', { ...clusterOptions, env });
  const { client } = cluster;
  const resolved = { completed: 0, never_happened: 0 };
  const outOfTurns = [];
  const threadIds = new Set<string>();
  const stopping = new AbortController();

  /** All that the person has is the key that the Request names, and the backend's ledger to look it up in. */
  async function resolve(request) {
    const entry = backend.ledger.find(({ key }) => request.about.includes(key));
    const resolution = entry ? 'completed' : 'never_happened';
    await client.respond(request.id, { resolution, result: entry?.result });
    resolved[resolution]++;
  }

  async function answerInbox() {
    while (!stopping.signal.aborted) {
      for (const request of (await client.requests()).requests) await resolve(request);
      await sleep(250);
    }
  }
  const person = answerInbox();

  async function say(threadId, text) {
    threadIds.add(threadId);
    // A signal for each Run, because fetch leaves its listeners on one until they are collected.
    const signal = AbortSignal.any([stopping.signal]);
    const run = client.run('airline', text, { threadId, signal });
    // If an answer is refused, the Run would wait for ever.
    const settlement: any = await Promise.race([run, person]);
    if (settlement.outcome !== 'completed')
      throw new Error(`Conversation ${threadId}: ${JSON.stringify(settlement)}\n${cluster.logs()}`);
    if (settlement.exhausted !== 'turns') return;
    outOfTurns.push(threadId);
    await say(threadId, 'Please go on.');
  }

  async function exportThreads() {
    for (const id of exportTo ? threadIds : [])
      writeFileSync(join(exportTo, `${id}.jsonl`), await (await client.exportThread(id)).text());
  }

  return {
    say,
    killAndRestart: () => cluster.worker.restart('SIGKILL'),
    async stop() {
      stopping.abort();
      await person.then(exportThreads).finally(cluster.stop);
      return { resolved, outOfTurns };
    },
  };
}
