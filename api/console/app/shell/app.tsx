import type { ReactNode } from 'react';
import { AccountsPage } from '../accounts/accounts-page.js';
import { ConsentReturn, isConsentReturn } from '../accounts/consent-return.js';
import { hasCode, token, loadSession, Session, useSession, type Me } from '../data/api.js';
import { useLoaded } from '../data/queries.js';
import { MemoryPage } from '../memory/memory-page.js';
import { OverviewPage } from '../overview/overview-page.js';
import { RunsPage } from '../overview/runs-page.js';
import { ParkedPage } from '../parked/parked-page.js';
import { InboxPage } from '../requests/inbox-page.js';
import { TakeoversPage } from '../threads/takeover.js';
import { LinkPage } from '../requests/link-page.js';
import { ThreadsPage } from '../threads/threads-page.js';
import { Boundary, Empty, Problem, Tabs } from '../ui/notes.js';
import { usePath } from '../ui/location.js';
import { SchedulesPage } from '../wake-ups/schedules-page.js';
import { SubscriptionsPage } from '../wake-ups/subscriptions-page.js';
import { useOpenCount } from '../requests/open-count.js';
import { SignIn, SignInAgain, signOut } from './sign-in.js';
import { SkipLink } from './skip-link.js';
import { ThemeChoice } from './theme-choice.js';

const PAGES = new Map<string, (props: { path: string[] }) => ReactNode>([
  ['overview', OverviewPage],
  ['runs', RunsPage],
  ['threads', ThreadsPage],
  ['inbox', InboxPage],
  ['takeovers', TakeoversPage],
  ['schedules', SchedulesPage],
  ['subscriptions', SubscriptionsPage],
  ['memory', MemoryPage],
  ['accounts', AccountsPage],
  ['parked', ParkedPage],
]);

const isUnauthenticated = (error: unknown) => hasCode(error, 'unauthenticated');

/** The page that a caller starts on. */
function homeOf({ roles }: Me): string {
  if (roles.includes('operator')) return 'overview';
  return roles.includes('submitter') ? 'threads' : 'inbox';
}

function Frame() {
  const { me, hasAccounts } = useSession();
  const [page = homeOf(me), ...path] = usePath();
  const inbox = useOpenCount();
  const Page = PAGES.get(page);
  const tabs = {
    ...(me.roles.includes('operator') && { overview: 'Overview', runs: 'Runs' }),
    threads: 'Threads',
    inbox: <>Inbox {inbox.open > 0 && <span className="badge">{inbox.label}</span>}</>,
    ...(me.roles.includes('submitter') && {
      schedules: 'Schedules',
      subscriptions: 'Subscriptions',
      memory: 'Memory',
    }),
    ...(hasAccounts && { accounts: 'Accounts' }),
    ...(me.roles.includes('operator') && { takeovers: 'Take-overs', parked: 'Parked' }),
  };
  return (
    <>
      <title>{inbox.open > 0 ? `(${inbox.label}) Perdure` : 'Perdure'}</title>
      <SkipLink />
      <header className="top row">
        <b className="row brand">
          <img src="console/icon.svg" alt="" width={20} height={20} /> Perdure
        </b>
        <Tabs under={[]} tabs={tabs} current={page} label="Pages" />
        <span className="grow" />
        {me.authenticated && (
          <span className="muted clipped">
            {me.principal.id} · {me.tenant}
          </span>
        )}
        <a className="button quiet" href="docs" target="_blank">
          API docs
        </a>
        {token.get() && (
          <button className="quiet" onClick={signOut}>
            Sign out
          </button>
        )}
        <ThemeChoice />
      </header>
      <div className="below-top" key={page}>
        <Boundary>{Page ? <Page path={path} /> : <Empty>There is no such page.</Empty>}</Boundary>
      </div>
      {/* The inbox is always being polled, so it is the first to learn that a token has expired. */}
      {isUnauthenticated(inbox.error) && <SignInAgain />}
    </>
  );
}

function Console() {
  const { data, error } = useLoaded(['session'], loadSession);
  if (isUnauthenticated(error)) return <SignIn />;
  if (!data)
    return (
      <main className="page">
        <Problem error={error} />
      </main>
    );
  return <Session value={data}>{isConsentReturn() ? <ConsentReturn /> : <Frame />}</Session>;
}

export function App() {
  const [page, linkToken = ''] = usePath();
  return page === 'answer' ? <LinkPage key={linkToken} token={linkToken} /> : <Console />;
}
