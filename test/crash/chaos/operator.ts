import { setTimeout as sleep } from 'node:timers/promises';

function answerTo({ kind, tool, arguments: { tag }, notBefore = '' }, outside, runIsOver) {
  if (kind === 'approval') return { approved: !tag.startsWith('denied') };
  if (outside.count(`${tool === 'ship' ? 'post' : tool} ${tag}`) > 0)
    return { resolution: 'completed', result: `${tool} done` };
  // Not finding an effect proves nothing while the old try may still act.
  if (notBefore < new Date().toISOString()) return { resolution: runIsOver ? 'never_happened' : 'retry' };
}

/** Answers the inbox until `signal` fires, as a careful person would: from the outside ledger. */
export async function operate(client, outside, signal) {
  const answer = async (request) => {
    const { status } = await client.submission(request.submissionId);
    const payload = answerTo(request, outside, status === 'settled');
    if (payload) await client.respond(request.id, payload);
  };
  // A late result or an abort may get there first.
  const unlessOvertaken = (error) => {
    if (error.code !== 'conflict') throw error;
  };
  while (!signal.aborted) {
    const { requests } = await client.requests();
    await Promise.all(requests.map((request) => answer(request).catch(unlessOvertaken)));
    await sleep(500);
  }
}
