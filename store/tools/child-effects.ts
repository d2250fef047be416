import { DELEGATE, SLEEP } from '../../shared/runs/call-state.js';
import { clip } from '../../shared/text.js';
import type { EventOf } from '../../shared/trace/events.js';
import type { Database } from '../database/tables.js';
import { type ThreadRef, selectRecords, eventsIn } from '../log/thread-log.js';

type Intent = EventOf<'effect_intent'>;

const describe = ({ origin, args }: Intent) => `${origin}(${clip(JSON.stringify(args), 200)})`;

const listed = (lead: string, intents: Intent[]) =>
  intents.length > 0 ? [`${lead}: ${clip(intents.map(describe).join(', '), 4000)}.`] : [];

/** Tells the parent's model which calls of a child had side effects, or may have. */
export async function childEffects(db: Database, child: ThreadRef): Promise<string[]> {
  const effects = selectRecords(db, child)
    .where('type', 'in', ['effect_intent', 'effect_result'])
    .orderBy('offset');
  const intents = new Map<string | null, Intent>();
  const results = new Map<string | null, EventOf<'effect_result'>>();
  for (const event of await eventsIn(effects)) {
    if (event.type === 'effect_result' && event.step === null) results.set(event.callId, event);
    if (event.type === 'effect_intent' && event.kind !== SLEEP && !intents.has(event.callId))
      intents.set(event.callId, event);
  }
  const done: Intent[] = [];
  const doubtful: Intent[] = [];
  for (const [callId, intent] of intents) {
    const result = results.get(callId);
    // What a child's own child did is in another log.
    if (result?.error === null && intent.kind !== DELEGATE) done.push(intent);
    else if (!result || result.error === null || result.acted) doubtful.push(intent);
  }
  return [
    ...listed('These calls of it had taken effect', done),
    ...listed('These calls of it may have taken effect', doubtful),
  ];
}
