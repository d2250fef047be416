import { client, hasCode } from '../data/api.js';
import { usePolled } from '../data/queries.js';
import { useHasRole } from '../data/roles.js';
import { useUnsent } from '../ui/unsent.js';
import { RequestCard } from '../requests/request-card.js';
import { Empty, Problem } from '../ui/notes.js';
import { Value } from '../ui/value.js';

export const NotWaitingForYou = () => (
  <Empty>
    You can read another’s Thread only while it waits for your answer, and this one no longer does.
  </Empty>
);

/** In place of a Thread that was erased while its page was open. */
export function ErasedThread({ threadId }: { threadId: string }) {
  const typed = useUnsent('input', threadId).texts.get(JSON.stringify(['input']));
  return (
    <main className="page stack">
      <Problem error="This Thread has been erased." />
      {typed && (
        <>
          <p className="muted">You had typed this, which was not sent:</p>
          <Value of={typed} plain />
        </>
      )}
    </main>
  );
}

/** In place of a Thread that could not be loaded. One who could read it for its Requests' sake is still shown those. */
export function MissingThread({ threadId, error }: { threadId: string; error: unknown }) {
  const mayHaveAnswered = !useHasRole('operator') && hasCode(error, 'not_found');
  const { data: answered = [] } = usePolled(['answered', threadId, mayHaveAnswered], async () =>
    mayHaveAnswered
      ? (await client.requests({ threadId, status: 'answered', order: 'newest', limit: 20 })).requests
      : [],
  );
  return (
    <main className="page stack">
      {answered.length > 0 ? <NotWaitingForYou /> : <Problem error={error} />}
      {answered.map((request) => (
        <RequestCard key={request.id} request={request} seenFrom={threadId} />
      ))}
    </main>
  );
}
