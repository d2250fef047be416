import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { defineEventSource, defineMemory, defineProcessor } from 'perdure';
import { z } from 'zod';
import { endpointOf } from '../../features/webhooks/tables.js';
import puppets from '../crash/puppets.config.js';
import { startPuppets } from '../crash/scene.js';
import { outside } from '../support/outside.js';
import { listen } from '../api/auth/support.js';
import { hasVectors } from '../features/memory/embeddings.js';
import { moreAgents } from './agents.js';
import { openBank } from './bank.js';

const plans = defineEventSource({
  name: 'plans',
  event: z.object({ plan: z.string() }),
  partition: () => 'all',
  input: ({ plan }) => plan,
});

const facts = defineMemory({
  name: 'facts',
  remembering: {
    async extract({ text }, { signal }) {
      await outside.until(text, signal);
      return [{ value: text, quote: text }];
    },
  },
});

/** Puts texts about amphibians in one direction, and all others in another. */
const embeddings: any = {
  specificationVersion: 'v3',
  provider: 'test',
  modelId: 'embeddings',
  doEmbed: async ({ values }) => ({
    embeddings: values.map((text) => (/newt|amphibian/.test(text) ? [1, 0] : [0, 1])),
    usage: { tokens: values.length },
    warnings: [],
  }),
};

const counter = defineProcessor({
  name: 'counter',
  agents: ['frugal'],
  prepare: (events) => events.filter(({ type }) => type === 'finished').length,
  apply: (runs, { threadId }) => outside.effect(`counted-${runs} ${threadId}`),
});

/** Refuses the webhooks of the Thread `webhook` until that is released, and takes all others. */
async function endpoint(request, response) {
  const { data }: any = await json(request);
  const watched = data.threadId === 'webhook';
  const refused = watched && !outside.isReleased('webhook');
  if (watched && !refused) outside.effect('received webhook');
  response.writeHead(refused ? 503 : 204).end();
}

/** The puppets, with every feature that keeps rows or runs workflows. */
export function storedConfig({ sandboxes, cdpUrl, isSemantic } = {} as any) {
  const pets = defineMemory({ name: 'pets', semantic: isSemantic ? { model: embeddings } : undefined });
  const price = { input: 1, output: 4 };
  return {
    ...puppets,
    agents: [...puppets.agents, ...moreAgents({ facts, sandboxes, cdpUrl })],
    eventSources: [plans],
    memories: [facts, pets],
    processors: [counter],
    prices: { scripted: price, limited: price, embeddings: price },
    spendingCaps: { tenant: { dailyMicrousd: 1_000_000_000 } },
    oauth: { secret: 'A'.repeat(32), redirectUrl: 'https://app.invalid/' },
  };
}

/** That config in this process. Only recording needs a browser's `cdpUrl`. */
export async function startStoredStack({ cdpUrl, ...options }: any) {
  const isSemantic = options.databaseUrl.startsWith('file:') || (await hasVectors(options.databaseUrl));
  const sandboxes = mkdtempSync(join(tmpdir(), 'perdure-sandboxes-'));
  const { url, close: closeEndpoint } = await listen(endpoint);
  const closeBank = openBank();
  async function close() {
    closeBank();
    rmSync(sandboxes, { recursive: true });
    await closeEndpoint();
  }
  const secret = `whsec_${'A'.repeat(32)}`;
  const config: any = {
    ...storedConfig({ sandboxes, cdpUrl, isSemantic }),
    webhooks: [{ url, secret, events: ['submission.settled'], retryAfter: [] }],
  };
  const stack: any = await startPuppets(options, config).catch((error) =>
    close().then(() => Promise.reject(error)),
  );
  // A stored delivery names its endpoint by a digest of the URL, whose port is new each time.
  const [webhook] = stack.backend.registry.webhooks;
  await stack.backend.store.write('webhook_result', ({ db }) =>
    db
      .updateTable('webhookDeliveries')
      .set({ endpoint: endpointOf(webhook) })
      .execute(),
  );
  return { ...stack, isSemantic, stop: () => stack.stop().finally(close) };
}
