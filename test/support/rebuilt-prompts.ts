import { isImported } from '../../features/import/index.js';
import { rebuildPrompt } from '../../store/threads/rebuild-prompts.js';

/** For every reply and summary in a database that was not imported, whether its request rebuilds to the recorded hash. */
export async function rebuildPrompts(db) {
  const events = await db
    .selectFrom('events')
    .select(['tenant', 'threadId', 'offset', 'body'])
    .where('type', 'in', ['model_output', 'compaction'])
    .execute();
  const prompts = [];
  for (const { offset, body, ...ref } of events) {
    if (isImported(JSON.parse(body))) continue;
    const { matches } = await rebuildPrompt(db, ref, offset);
    prompts.push({ ...ref, offset, matches });
  }
  return prompts;
}
