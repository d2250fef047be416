import { takeoverView, type TakeoverView } from '../../shared/conversation/takeover.js';
import { conflictIn, PerdureError } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import type { Caller } from '../../shared/identity.js';
import type { DraftOf, EventOf } from '../../shared/trace/events.js';
import type { Backend } from '../../store/backend.js';
import { readBatch, type ThreadRef } from '../../store/log/thread-log.js';
import type { Store } from '../../store/store.js';
import { withThread, type LockedThread } from '../../store/threads/locked-thread.js';
import { keepForSearch } from '../../store/threads/search-texts.js';
import { silenceAgent } from './silence.js';
import { deleteTakeover, findTakeover } from './tables.js';
import { guardedText } from './guard-text.js';
import { maskedDigest } from '../../shared/guards/guard-input.js';

type Act = Caller & ThreadRef;

/** The event and the Thread's row in the list commit together. */
async function record(
  thread: LockedThread,
  change: Omit<DraftOf<'takeover'>, 'type'>,
  batchId = `takeover/${thread.row.lastOffset}`,
): Promise<TakeoverView> {
  const { events, inserted } = await thread.append(batchId, { type: 'takeover', ...change });
  const view = takeoverView(thread.ref.threadId, events[0] as EventOf<'takeover'>);
  if (!inserted) return view;
  await deleteTakeover(thread.db, thread.ref);
  if (view.status !== 'ended')
    await thread.db
      .insertInto('takeovers')
      // PostgreSQL's `text` holds no NUL.
      .values({ ...view, tenant: thread.ref.tenant, note: view.note?.replaceAll('\0', '') ?? null })
      .execute();
  return view;
}

const heldBy = ({ principalId, name }: TakeoverView) =>
  `This Thread is with ${JSON.stringify(name)} (${principalId})`;

function checkNotAnothers(current: TakeoverView | undefined, { principal, force }: Act & { force: boolean }) {
  if (current?.status === 'taken' && current.principalId !== principal.id && !force)
    throw new PerdureError('conflict', `${heldBy(current)}. Set \`force\` to overrule them`);
}

/** Records the agent's request, unless the Thread has one already or is with a person. */
export function askForPerson(store: Store, ref: ThreadRef, asked: { callId: string; reason: string }) {
  return withThread(store, 'ask_for_person', ref, async (thread) => {
    if (await findTakeover(thread.db, ref)) return;
    const request = { status: 'requested', actor: 'model', note: asked.reason } as const;
    await record(thread, request, `takeover/${asked.callId}`);
  });
}

/** Gives a Thread to the caller. Taking one's own again changes nothing. */
export function takeOver({ store, registry }: Backend, act: Act & { name: string; force: boolean }) {
  return withThread(store, 'take_over', act, async (thread) => {
    if (thread.row.parent !== null)
      throw new PerdureError(
        'conflict',
        `No customer reads a Subagent's Thread. Take over ${JSON.stringify(thread.row.rootId)}`,
      );
    const current = await findTakeover(thread.db, act);
    if (current?.status === 'taken' && current.principalId === act.principal.id) return current;
    checkNotAnothers(current, act);
    const { principal, name } = act;
    const view = await record(thread, {
      status: 'taken',
      principalId: principal.id,
      name,
      note: current?.note,
    });
    await silenceAgent(thread, registry);
    return view;
  });
}

/** Gives a Thread back to its agent, or turns down the agent's request. With neither to do, it changes nothing. */
export async function endTakeover(backend: Backend, act: Act & { note?: string; force: boolean }) {
  const note = act.note && (await guardedText(backend, act, act.note)).text;
  return withThread(backend.store, 'hand_back', act, async (thread) => {
    const current = await findTakeover(thread.db, act);
    checkNotAnothers(current, act);
    if (current)
      await record(thread, {
        status: 'ended',
        principalId: act.principal.id,
        name: current.name,
        note,
      });
  });
}

/** Appends a message of the person who has the Thread. A repeat gets the first reply, even after a hand-back. */
export async function writeAsStaff(backend: Backend, act: Act & { text: string; idempotencyKey: string }) {
  const { principal } = act;
  const { text, guard, sent } = await guardedText(backend, act, act.text);
  const batchId = `staff/${digestOf([principal.id, act.idempotencyKey])}`;
  return withThread(backend.store, 'staff_message', act, async (thread) => {
    const current = await findTakeover(thread.db, act);
    const isRepeat = (await readBatch(thread.db, { ...thread.ref, batchId })).rows.length > 0;
    if (!isRepeat && current?.status !== 'taken')
      throw new PerdureError('conflict', 'The agent has this Thread. Take it over before you write');
    if (!isRepeat && current?.principalId !== principal.id)
      throw new PerdureError('conflict', `${heldBy(current!)}. Take it over before you write`);

    const draft = {
      type: 'staff_message',
      principalId: principal.id,
      name: current?.name ?? '',
      text,
      guard,
      sent,
    } as const;
    const message = (await thread.append(batchId, draft)).events[0] as EventOf<'staff_message'>;
    const isSame = message.sent
      ? message.sent === maskedDigest(act.text, message.text)
      : message.text === text;
    if (!isSame) throw conflictIn('Idempotency-Key', 'This key was used with another text');
    if (!isRepeat) {
      await keepForSearch(thread, text);
      thread.markActive();
    }
    return { offset: message.offset };
  });
}
