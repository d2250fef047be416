import { useEffect } from 'react';
import { client } from '../data/api.js';
import { useLoaded } from '../data/queries.js';
import { hrefTo } from '../ui/location.js';
import { Problem } from '../ui/notes.js';

/** Whether an authorization server has just sent the browser here. */
export const isConsentReturn = (): boolean => new URLSearchParams(location.search).has('state');

/** Completes a consent as whoever is signed in, then shows its Thread. The code leaves the browser's history. */
export function ConsentReturn() {
  const { data, error } = useLoaded(['consent'], () => client.completeConsent(location.href));
  useEffect(() => {
    if (data) location.replace(location.pathname + hrefTo('threads', data.threadId));
  }, [data]);
  return (
    <main className="page narrow stack">
      <title>Connecting your account</title>
      <h1>{error ? 'No account was connected' : 'Connecting your account'}</h1>
      <Problem error={error} />
      {error && <a href={location.pathname + hrefTo('inbox')}>Go to the inbox</a>}
    </main>
  );
}
