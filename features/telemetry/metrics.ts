import type { RequestListener } from 'node:http';
import { sql } from 'kysely';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { messageOf } from '../../shared/errors.js';
import type { Backend } from '../../store/backend.js';
import type { Store } from '../../store/store.js';

/** From a quick tool to a Run that waited a day, in seconds. */
const BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, 7200, 86_400];

const UNSETTLED = ['queued', 'running', 'waiting', 'parked', 'joining', 'joined'];
const REQUEST_KINDS = ['approval', 'clarification', 'unknown_outcome', 'client_tool', 'consent'];

const COUNT = sql`count(*)`.as('count');

const ageOf = (time: string | null | undefined) =>
  time ? Math.max(Date.now() - Date.parse(time), 0) / 1000 : 0;

/**
 * One process's Prometheus metrics. Counters hold what it committed itself; gauges are read from the database
 * at each scrape. No label holds a tenant or an id, so the number of series follows from the config.
 */
function createMetrics(store: Store) {
  const { db } = store;
  const registry = new Registry();
  const options = (name: string, help: string, labelNames: string[] = []) => ({
    name: `perdure_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const counter = (...args: Parameters<typeof options>) => new Counter(options(...args));
  const gauge = (...args: Parameters<typeof options>) => new Gauge(options(...args));
  const histogram = (...args: Parameters<typeof options>) =>
    new Histogram({ ...options(...args), buckets: BUCKETS });

  const unsettled = gauge('unsettled_submissions', 'Submissions that are owed a Settlement', ['status']);
  const oldest = gauge(
    'oldest_unsettled_submission_age_seconds',
    'Time since the oldest of them was accepted',
  );
  const requests = gauge('open_requests', 'Requests that wait for an answer', ['kind']);
  const unknown = gauge('open_unknown_outcomes', 'Effects that may or may not have happened');
  const outbox = gauge('outbox_messages', 'Messages that have not been delivered yet');
  const retrying = gauge('retrying_outbox_messages', 'Those of them that have failed at least once', [
    'kind',
  ]);
  const parked = gauge('parked_deliveries', 'Deliveries that wait for someone to redrive them', ['kind']);

  async function readGauges(): Promise<void> {
    const [owed, open, jobs] = await Promise.all([
      db
        .selectFrom('submissions')
        .select(({ fn }) => ['status', COUNT, fn.min('acceptedAt').as('since')])
        .where('settledAt', 'is', null)
        .groupBy('status')
        .execute(),
      db
        .selectFrom('requests')
        .select(['kind', COUNT])
        .where('closedAt', 'is', null)
        .groupBy('kind')
        .execute(),
      db
        .selectFrom('outbox')
        .select(['kind', COUNT, sql`count(nullif(attempts, 0))`.as('failing')])
        .groupBy('kind')
        .execute(),
    ]);
    const openOf = (kind: string) => Number(open.find((row) => row.kind === kind)?.count ?? 0);
    for (const status of UNSETTLED)
      unsettled.set({ status }, Number(owed.find((row) => row.status === status)?.count ?? 0));
    for (const kind of REQUEST_KINDS) requests.set({ kind }, openOf(kind));
    oldest.set(Math.max(0, ...owed.map(({ since }) => ageOf(since))));
    unknown.set(openOf('unknown_outcome'));
    outbox.set(jobs.reduce((sum, { count }) => sum + Number(count), 0));
    retrying.reset();
    for (const { kind, failing } of jobs) retrying.set({ kind }, Number(failing));
    for (const [kind, query] of store.parked) {
      const counting = db.selectFrom(query.as('parked')).select(COUNT);
      parked.set({ kind }, Number((await counting.executeTakeFirstOrThrow()).count));
    }
  }

  return {
    submissions: histogram('submission_duration_seconds', 'Time from acceptance to Settlement', [
      'agent',
      'outcome',
    ]),
    failures: counter('failed_submissions_total', 'Submissions that settled as failed', ['agent', 'code']),
    modelCalls: histogram('model_call_duration_seconds', 'Model calls that gave a reply', ['agent', 'model']),
    modelFailures: counter('model_retries_total', 'Model calls that failed and were tried again', ['agent']),
    tokens: counter('tokens_total', 'Tokens that providers reported', ['agent', 'model', 'type']),
    cost: counter('cost_microusd_total', 'Cost of the models that have a price', ['agent', 'model']),
    toolCalls: histogram('tool_call_duration_seconds', 'Tool Calls that have a result', [
      'agent',
      'tool',
      'outcome',
    ]),
    httpRequests: histogram('http_request_duration_seconds', 'HTTP requests', ['method', 'route', 'status']),
    contentType: registry.contentType,
    async scrape(): Promise<string> {
      await readGauges();
      return registry.metrics();
    },
  };
}

export type Metrics = ReturnType<typeof createMetrics>;

const byStore = new WeakMap<Store, Metrics>();

export function metricsOf(store: Store): Metrics {
  if (!byStore.has(store)) byStore.set(store, createMetrics(store));
  return byStore.get(store)!;
}

/** Answers with Prometheus metrics. They span all tenants and it checks no credentials: keep it off the public port. */
export function metricsHandler({ store, logger }: Backend): RequestListener {
  const metrics = metricsOf(store);
  return (_request, response) => {
    metrics.scrape().then(
      (text) => response.writeHead(200, { 'content-type': metrics.contentType }).end(text),
      (error: unknown) => {
        logger.warn({ error: messageOf(error) }, 'Metrics could not be read');
        response.writeHead(503).end('The database does not answer\n');
      },
    );
  };
}
