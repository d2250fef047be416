import type { RequestStatus } from '../../../../shared/requests/request.js';
import { client } from '../data/api.js';
import { Paged } from '../ui/lists.js';
import { Tabs } from '../ui/notes.js';
import { keepInPlace, type KeptRequest } from './kept-requests.js';
import { RequestCard } from './request-card.js';
import { RequestList } from './request-list.js';

const STATUSES = { open: 'Open', answered: 'Answered', expired: 'Expired', withdrawn: 'Withdrawn' };

export function InboxPage({ path: [tab = 'open'] }: { path: string[] }) {
  const query = {
    status: tab as RequestStatus,
    order: tab === 'open' ? 'oldest' : 'newest',
    limit: 25,
  } as const;
  return (
    <main className="page narrow stack">
      <h1>Inbox</h1>
      <p className="muted">Approvals, questions and Unknown Outcomes, {query.order} first.</p>
      <Tabs under={['inbox']} tabs={STATUSES} current={tab} />
      <Paged
        queryKey={['inbox', tab]}
        load={async (after?: string, shown: KeptRequest[] = []) => {
          const { requests, next } = await client.requests({ ...query, after });
          return { rows: tab === 'open' ? await keepInPlace(shown, requests) : requests, next };
        }}
        empty={tab === 'open' ? 'Nothing is waiting for you.' : `No Request is ${tab}.`}
      >
        {(requests) =>
          tab === 'open' ? (
            <RequestList requests={requests} />
          ) : (
            requests.map((request) => <RequestCard key={request.id} request={request} />)
          )
        }
      </Paged>
    </main>
  );
}
