import { PerdureError } from '../../shared/errors.js';
import { asText } from '../../shared/json.js';
import { MAX_SOURCE_CHARACTERS } from '../../shared/memory/remembering.js';
import { settlementIn } from '../../shared/runs/thread-state.js';
import { builtIn, ROOT, type ThreadEvent } from '../../shared/trace/events.js';
import type { Backend } from '../../store/backend.js';
import type { Admitted } from '../../store/memory/intent-rows.js';
import { readEvents } from '../../store/threads/thread-log.js';

const EVENTS_PER_READ = 500;

/** What people and the agent said. Tool results are left out: whoever wrote a web page must not write memory. */
function said(event: ThreadEvent): string {
  if (event.stream !== ROOT) return '';
  if (event.type === 'input') return `User: ${event.text ?? asText(event.payload)}\n`;
  return event.type === 'model_output' && event.content !== '' ? `Assistant: ${event.content}\n` : '';
}

/** The text that an intent was admitted for. */
export async function sourceText(
  { store }: Backend,
  { caller: { tenant }, source }: Admitted,
): Promise<string> {
  if ('text' in source) return source.text;
  const { threadId, submissionId, through } = source;
  let text = '';
  for (let { after } = source; after < through; after += EVENTS_PER_READ) {
    const page = await readEvents(store.db, { tenant, threadId }, { after, through, limit: EVENTS_PER_READ });
    for (const event of page.map(builtIn)) {
      if (submissionId !== undefined && event.runId !== submissionId) continue;
      text += said(event);
      if (text.length > MAX_SOURCE_CHARACTERS)
        throw new PerdureError('too_large', `A source holds at most ${MAX_SOURCE_CHARACTERS} characters`);
      if (submissionId !== undefined && settlementIn(event) && !settlementIn(event)?.joinedTo) return text;
    }
  }
  return text;
}
