import { setImmediate as letOthersRun } from 'node:timers/promises';
import { requireControl, requireRole } from '../../shared/access/roles.js';
import { conflictIn, invalidField } from '../../shared/errors.js';
import { digestOf } from '../../shared/hash.js';
import { newId, type Caller } from '../../shared/identity.js';
import { findAgent, onlyListed } from '../../shared/submissions/submission.js';
import { ROOT } from '../../shared/trace/events.js';
import type { Backend } from '../../store/backend.js';
import { readBatch } from '../../store/log/thread-log.js';
import type { Store } from '../../store/store.js';
import { openThread } from '../../store/submissions/admit.js';
import { isBlank } from '../../store/threads/is-blank.js';
import type { LockedThread } from '../../store/threads/locked-thread.js';
import { keepForSearch } from '../../store/threads/search-texts.js';
import { keepResultFiles } from '../../store/threads/thread-files.js';
import { eventsOfNote, eventsOfRun, groupIntoRuns } from './past-runs.js';
import { readMessages } from './read-messages.js';
import type { Imported } from './schemas.js';
import { screen, type KeptMessage, type Screening } from './screen.js';

declare module '../../store/commits.js' {
  interface CommitNames {
    imports: 'import_thread';
  }
}

export interface ImportRequest extends Caller {
  threadId: string;
  agent: string;
  messages: unknown[];
  ownerId?: string;
}

/** Returns the offset at which the history ends. */
async function appendHistory(thread: LockedThread, { agent, contents }: Screening, messages: KeptMessage[]) {
  const runs = groupIntoRuns(messages);
  // The ids come from what is stored, so the same import finds itself there.
  const stem = `imp_${digestOf([thread.ref, messages]).slice(0, 24)}`;
  const earlier = await readBatch(thread.db, { ...thread.ref, batchId: `${stem}_${runs.length - 1}/0` });
  if (earlier.rows.length > 0) return earlier.rows.at(-1)!.offset;
  if (!(await isBlank(thread.db, thread.row)))
    throw conflictIn('threadId', 'This Thread has a conversation already. Import into a new one');

  for (const [index, run] of runs.entries()) {
    const runId = `${stem}_${index}`;
    const events = await eventsOfRun({ thread, agent, runId, principalId: thread.row.ownerId }, run);
    await thread.appendPast(`${runId}/0`, events);
    await keepForSearch(
      thread,
      run.map(({ text }) => text),
    );
    // SQLite's statements never yield, and a long import must not hold up heartbeats and streams.
    await letOthersRun();
  }
  const files = messages.flatMap((message) => message.files);
  await keepResultFiles(thread, { callId: '', stream: ROOT, files, contents });
  return thread.row.lastOffset;
}

/**
 * Opens a Thread whose past is a conversation from elsewhere, and runs nothing. It is for operators: the model will
 * believe whatever the history says that it and its tools have said.
 */
export async function importThread({ store, registry }: Backend, request: ImportRequest): Promise<Imported> {
  requireRole(request, 'operator', 'Importing a conversation');
  const { tenant, principal, threadId, ownerId = principal.id } = request;
  const agent = findAgent(onlyListed(registry), request.agent);
  const { messages, leftOut } = readMessages(request.messages);
  if (messages.length === 0) throw invalidField('messages', 'No user or assistant says anything in them');
  const context = { tenant, principal, threadId, agentId: agent.id };
  const screening: Screening = { registry, agent, context, leftOut, contents: new Map() };
  const kept: KeptMessage[] = [];
  for (const message of messages) kept.push(await screen(screening, message));

  const offset = await store.write('import_thread', (tx) =>
    openThread(tx, { tenant, id: threadId, agentId: agent.id, ownerId }, (thread) => {
      if (thread.row.agentId !== agent.id)
        throw conflictIn('agent', `This Thread belongs to the agent "${thread.row.agentId}"`);
      if (thread.row.ownerId !== ownerId) throw conflictIn('ownerId', 'This Thread has another owner');
      return appendHistory(thread, screening, kept);
    }),
  );
  return { threadId, offset, leftOut: leftOut.toSorted((a, b) => a.message - b.message) };
}

/** Begins a Thread with a text for its model, unless it has begun. The caller must have put the text to the guards. */
export function importNote(store: Store, from: Caller & { threadId: string; agentId: string }, text: string) {
  const { tenant, principal, threadId, agentId } = from;
  return store.write('import_thread', (tx) =>
    openThread(tx, { tenant, id: threadId, agentId, ownerId: principal.id }, async (thread) => {
      requireControl(from, thread.row);
      if (thread.row.agentId !== agentId || !(await isBlank(thread.db, thread.row))) return;
      const runId = newId('imp');
      await thread.appendPast(`${runId}/0`, eventsOfNote(runId, text));
    }),
  );
}
