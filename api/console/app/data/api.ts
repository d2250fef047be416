import { createClient } from '../../../../features/client.js';
import type { LinkApi } from '../../../../features/links/client.js';
import { createTransport, type ClientOptions } from '../../../client/transport.js';
import type { CoreApi } from '../../../routes/index.js';
import { PerdureError, type ErrorCode } from '../../../../shared/errors.js';
import { impatientFetch } from './impatient-fetch.js';
import { openTabStorage } from './tab-storage.js';
import { createContext, use } from 'react';

// The page is at the router's root, wherever that is mounted.
const baseUrl = new URL('.', location.href).href;
const TOKEN = `perdure.token ${baseUrl}`;

/** The token lasts as long as the tab, and is never put in a URL or a cookie. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value: string) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

const options: ClientOptions = {
  baseUrl,
  retries: 2,
  fetch(url, init) {
    const headers = new Headers(init?.headers);
    if (token.get()) headers.set('authorization', `Bearer ${token.get()}`);
    return impatientFetch(url, { ...init, headers });
  },
};

const optionsWith = (bearer: string): ClientOptions => ({
  ...options,
  headers: { authorization: `Bearer ${bearer}` },
  fetch: impatientFetch,
});

export const client = createClient(options);

/** A client for a token that is not known to be good yet. */
export const clientWith = (candidate: string) => createClient(optionsWith(candidate));

export const hasCode = (error: unknown, ...codes: ErrorCode[]): boolean =>
  error instanceof PerdureError && codes.includes(error.code);

/** Calls the API with a signed link's token, and never with that of whoever is signed in. */
export const linkTransport = (linkToken: string) => createTransport<LinkApi>(optionsWith(linkToken));

const consoleSettings = () => createTransport<CoreApi>(options)('GET /v1/console', {});

export async function loadSession() {
  const me = await client.me();
  openTabStorage(JSON.stringify([me.tenant, me.principal.id]));
  const [{ agents, models }, { workflowsUrl }, { grants }] = await Promise.all([
    client.agents(),
    consoleSettings(),
    client.grants({ limit: 1 }),
  ]);
  return { me, agents, models, workflowsUrl, hasAccounts: grants.length > 0 };
}

/** Who is signed in, and what the server offers. */
type Session = Awaited<ReturnType<typeof loadSession>>;
export type Me = Session['me'];
export const Session = createContext<Session | null>(null);

export const useSession = () => use(Session)!;
