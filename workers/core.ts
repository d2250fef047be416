import { messageJob } from '../activities/delivery/messages.js';
import type { Feature } from '../activities/feature.js';
import { builtIn, type ThreadEvent } from '../shared/trace/events.js';
import { scrubBeforeExit, scrubIfDue, scrubLater } from '../store/scrub.js';
import { eraseFiles } from '../store/threads/thread-files.js';
import { expireUploads } from '../store/files/uploads.js';
import { deleteDraft, endDraft, sweepPieces } from '../store/live/drafts.js';
import { closeDueRequest } from '../store/requests/unknown-outcomes.js';
import { refreshStatistics } from '../store/statistics.js';
import { indexTexts } from '../store/threads/search-index.js';
import { keepForSearch } from '../store/threads/search-texts.js';
import { reportParked } from '../store/subagents/worker-parked.js';

const opensWithoutInput = (event: ThreadEvent) =>
  event.type === 'forked' || (event.type === 'opened' && event.parent?.lifetime === 'background');

/** The core's own background work, which plugs in as a feature's does. */
export const core: Feature = {
  async onAppend(thread, events) {
    await endDraft(thread, events);
    // Answers are indexed for Thread search here, and inputs at admission.
    for (const event of events.map(builtIn))
      if (event?.type === 'finished' && event.settlement?.output && !event.settlement.joinedTo)
        await keepForSearch(thread, event.settlement.output);
    // A Thread's id is indexed with its texts, and these may never get an input.
    if (events.some(opensWithoutInput)) await keepForSearch(thread, '');
  },

  async onErase(tx, thread) {
    await deleteDraft(tx.db, thread);
    await eraseFiles(tx, thread);
    await scrubLater(tx);
  },

  jobs: (host) => ({
    close_request: (message) => closeDueRequest(host.store, message),
    deliver_message: messageJob(host),
    worker_parked: (job) => reportParked(host.store, job),
  }),

  chores: ({ store }) => [
    { name: 'Sweeping Drafts', everyMs: 60_000, run: () => sweepPieces(store) },
    { name: 'Dropping old uploads', everyMs: 60_000, run: () => expireUploads(store) },
    { name: 'Indexing Threads for search', everyMs: 2000, run: () => indexTexts(store) },
  ],

  upkeep: ({ store }) => [
    {
      name: "Removing deleted text from SQLite's files",
      everyMs: 1000,
      run: () => scrubIfDue(store),
      atStop: () => scrubBeforeExit(store),
    },
    { name: "Refreshing SQLite's statistics", everyMs: 60_000, run: () => refreshStatistics(store) },
  ],
};
