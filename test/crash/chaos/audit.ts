import { decodeRecord, readRecords } from '../../../store/log/thread-log.js';

const ORDINARY = ['pay', 'pay_reconciled', 'refund'];

function tally(names) {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

async function allEvents(db) {
  const events = [];
  for (const thread of await db.selectFrom('threads').select(['tenant', 'id as threadId']).execute())
    events.push(...(await readRecords(db, thread)).map(decodeRecord));
  return events;
}

/** Compares what was asked, what the store says and what the outside ledger saw. */
export async function audit({ backend, outside }, jobs) {
  const { db } = backend.store;
  const problems = [];
  const events = await allEvents(db);
  const rows = await db.selectFrom('submissions').selectAll().execute();
  const messages = await db.selectFrom('messages').selectAll().execute();
  const settlements = new Map<string, any>(rows.map((row) => [row.id, JSON.parse(row.settlement)]));
  const effects = tally(outside.effects());
  const count = (effect, tag) => effects.get(`${effect} ${tag}`) ?? 0;

  const aborted = new Set(jobs.filter((job) => job.abortAfterMs !== undefined).map((job) => job.id));
  for (const { id, tag, kind, effect } of jobs) {
    const { outcome, joinedTo = id } = settlements.get(id) ?? {};
    if (outcome !== 'completed' && !(outcome === 'aborted' && aborted.has(joinedTo)))
      problems.push(`${tag} ended as ${JSON.stringify(settlements.get(id))}`);
    if (outcome === 'completed' && effect && count(effect, tag) === 0)
      problems.push(`${tag} lost its effect`);
    if (kind === 'denied' && count('refund', tag) > 0) problems.push(`${tag} ran though it was denied`);
  }

  // What the log says of an ordinary call is what happened: once if it succeeded, else never.
  const succeeded = new Set(
    events.filter((event) => event.type === 'effect_result' && !event.error).map(({ callId }) => callId),
  );
  const believed = tally(
    events
      .flatMap((event) => (event.type === 'model_output' ? event.toolCalls : []))
      .filter(({ id, name }) => ORDINARY.includes(name) && succeeded.has(id))
      .map((call) => `${call.name} ${call.arguments.tag}`),
  );
  const done = [...effects.keys()].filter((effect) => ORDINARY.includes(effect.split(' ')[0]));
  for (const effect of new Set([...done, ...believed.keys()]))
    if (effects.get(effect) !== 1 || believed.get(effect) !== 1)
      problems.push(
        `${effect} happened ${effects.get(effect) ?? 0} times; the log has ${believed.get(effect) ?? 0}`,
      );

  const keyed = [...effects.keys()].filter((effect) => effect.startsWith('key '));
  for (const [effect, keys] of tally(keyed.map((line) => line.split(' ').slice(1, 3).join(' '))))
    if (keys > 1) problems.push(`${effect} was done under ${keys} idempotency keys`);

  const workers = jobs.filter(({ kind }) => kind === 'worker').length;
  const accepted = messages.filter(({ status }) => status === 'accepted');
  const reports = accepted.filter(({ kind }) => kind === 'report').length;
  if (reports !== workers) problems.push(`${workers} workers made ${reports} reports`);
  // A worker that parks tells its parent, at most once for each Request.
  const updates = accepted.filter(({ kind }) => kind === 'update').length;
  const workerRuns = new Set(
    rows.filter(({ link }) => JSON.parse(link)?.lifetime === 'background').map(({ id }) => id),
  );
  const requests = await db.selectFrom('requests').select('submissionId').execute();
  const asked = requests.filter(({ submissionId }) => workerRuns.has(submissionId)).length;
  if (updates > asked) problems.push(`Workers opened ${asked} Requests, and sent ${updates} updates`);
  const admitted = rows.filter(({ threadId }) => threadId.startsWith('thread-')).length;
  if (admitted !== jobs.length + reports + updates)
    problems.push(
      `${jobs.length} Submissions, ${reports} reports and ${updates} updates were admitted as ${admitted}`,
    );

  const unknown = events.filter((event) => event.type === 'request' && event.kind === 'unknown_outcome');
  const figures = {
    outcomes: Object.fromEntries(tally(jobs.map(({ id }) => settlements.get(id)?.outcome))),
    lowLatency: jobs.filter(({ agent }) => agent === 'quick-puppet').length,
    joined: jobs.filter(({ id }) => settlements.get(id)?.joinedTo).length,
    attachedChildren: rows.filter(({ link }) => JSON.parse(link)?.lifetime === 'attached').length,
    workerReports: reports,
    workerUpdates: updates,
    ordinaryEffects: done.length,
    unknownOutcomes: unknown.length,
    repeatsUnderOneKey: keyed.reduce((sum, line) => sum + effects.get(line) - 1, 0),
  };
  return { problems, figures };
}
