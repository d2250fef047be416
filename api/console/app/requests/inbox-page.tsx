import type { RequestStatus } from '../../../../shared/requests/request.js';
import { client } from '../api.js';
import { Paged } from '../ui/paged.js';
import { Tabs } from '../ui/tabs.js';
import { RequestCard } from './request-card.js';

const STATUSES = { open: 'Open', answered: 'Answered', expired: 'Expired', withdrawn: 'Withdrawn' };

export function InboxPage({ path: [tab = 'open'] }: { path: string[] }) {
  const query = { status: tab as RequestStatus, limit: 25 };
  return (
    <main className="page narrow stack">
      <h1>Inbox</h1>
      <p className="muted">Approvals, questions and Unknown Outcomes, oldest first.</p>
      <Tabs under={['inbox']} tabs={STATUSES} current={tab} />
      <Paged
        id={tab}
        load={async (after?: string) => {
          const { requests, next } = await client.requests({ ...query, after });
          return { rows: requests, next };
        }}
        empty={tab === 'open' ? 'Nothing is waiting for you.' : `No Request is ${tab}.`}
      >
        {(requests) => requests.map((request) => <RequestCard key={request.id} request={request} />)}
      </Paged>
    </main>
  );
}
