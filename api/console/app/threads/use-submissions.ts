import { useState } from 'react';
import type { SubmissionView } from '../../../../shared/submissions/submission.js';
import type { ThreadView } from '../../../../store/access/thread-access.js';
import { client } from '../data/api.js';
import { usePolled } from '../data/queries.js';

const AT_FIRST = 128;

interface Loaded {
  submissions: SubmissionView[];
  /** How many come before them. */
  earlier: number;
}

/** A settled Submission never changes, so a reload starts at the first that is not. */
async function load(threadId: string, latest: number | undefined, previous?: Loaded): Promise<Loaded> {
  const known = previous?.submissions ?? [];
  const unsettled = known.findIndex(({ status }) => status !== 'settled');
  const submissions = known.slice(0, unsettled < 0 ? undefined : unsettled);
  for (;;) {
    const after = submissions.at(-1)?.submissionId;
    const page = await client.submissions(threadId, { after, latest, limit: 1000 });
    const earlier = page.earlier - submissions.length;
    submissions.push(...page.submissions);
    if (page.next === null) return { submissions, earlier };
  }
}

/** A Thread's latest Submissions, with all that are unsettled. All are loaded on request, or to find `runId`. */
export function useSubmissions({ id: threadId, createdAt }: ThreadView, runId?: string) {
  const [wantsAll, setWantsAll] = useState(false);
  const [shown, setShown] = useState<Loaded>({ submissions: [], earlier: 0 });
  const { data } = usePolled<Loaded>(['submissions', threadId, createdAt, wantsAll], (previous) =>
    load(threadId, wantsAll ? undefined : AT_FIRST, previous),
  );
  if (data && data !== shown) setShown(data);
  const isMissing = runId !== undefined && !shown.submissions.some((run) => run.submissionId === runId);
  if (isMissing && shown.earlier > 0 && !wantsAll) setWantsAll(true);
  return { ...shown, loadAll: () => setWantsAll(true) };
}
