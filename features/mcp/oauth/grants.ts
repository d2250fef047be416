import { setTimeout as sleep } from 'node:timers/promises';
import { throughOutages } from '../../../activities/attempt/through-outages.js';
import type { ToolHost } from '../../../activities/host.js';
import { digestOf } from '../../../shared/hash.js';
import { enqueue } from '../../../store/outbox/outbox.js';
import { McpFailure } from '../failure.js';
import type { OAuthClient } from '../options.js';
import { authorityFailure, refresh, type Tokens } from './authority.js';
import { oauthOf } from './config.js';
import { seal, unseal } from './seal.js';
import { claim, CLAIM_POLL_MS, findGrant, isClaimed, release, type GrantRow, type RowRef } from './tables.js';

/** The account that a Run's principal has, or may connect, at one server. */
export interface Account extends RowRef {
  host: ToolHost;
  server: string;
  url: string;
  client: OAuthClient;
}

export function accountOf(host: ToolHost, server: string, url: string, client: OAuthClient): Account {
  const { tenant, principal } = host.context;
  // A key in the query may be rotated, and the server is still the same.
  const { origin, pathname } = new URL(url);
  const id = `grant_${digestOf([tenant, principal.id, server, origin + pathname]).slice(0, 32)}`;
  return { host, tenant, id, server, url, client };
}

export interface Grant {
  row: GrantRow;
  tokens: Tokens;
}

/** A grant that no secret opens is as good as none. It is kept, as the secret may only be missing from this worker. */
export async function readGrant(account: Account): Promise<Grant | undefined> {
  const { store, registry } = account.host.backend;
  const oauth = oauthOf(registry);
  const row = await findGrant(store.db, account);
  if (!row) return undefined;
  const tokens = await unseal<Tokens>(oauth, row.id, row.sealed);
  if (!tokens) account.host.warn('A token cannot be decrypted: its `oauth.secret` is missing', row.id);
  return tokens && { row, tokens };
}

/** Refusals that are about the client, and not about the refresh token: `invalid_client`, `bad_client_secret`. */
const ABOUT_CLIENT = /client/i;

/** Stores what became of a claimed grant, unless it has been replaced or revoked since. */
async function replace({ host, tenant, id }: Account, old: GrantRow, tokens: Tokens | undefined) {
  const { store, registry } = host.backend;
  const sealed = tokens && (await seal(oauthOf(registry), id, tokens));
  const same = { tenant, id, sealed: old.sealed };
  await throughOutages(host, 'result', () =>
    store.write('oauth_refresh', async (tx) => {
      if (!sealed)
        return void (await tx.db
          .deleteFrom('oauthGrants')
          .where((eb) => eb.and(same))
          .execute());
      await tx.db
        .updateTable('oauthGrants')
        .set({ sealed, claimedUntil: null })
        .where((eb) => eb.and(same))
        .execute();
      if (!(await findGrant(tx.db, same)))
        await enqueue(tx, 'revoke_tokens', { tenant, grantId: id, sealed });
    }),
  );
}

async function spendRefreshToken(account: Account, { row, tokens }: Grant, refreshToken: string) {
  const { clientId, clientSecret } = account.client;
  const { authority } = tokens;
  // A client's secret may have been rotated since the consent.
  const isConfigured = clientId === authority.client.client_id;
  const client = isConfigured
    ? { client_id: authority.client.client_id, client_secret: clientSecret }
    : authority.client;
  let renewed: Tokens | undefined;
  try {
    const answer = await refresh({ ...authority, client }, refreshToken);
    if ('accessToken' in answer) renewed = answer;
    // A mistake in the config must not cost every principal their grant.
    else if (isConfigured && ABOUT_CLIENT.test(answer.refusal))
      throw Object.assign(new Error(), { code: answer.refusal });
  } catch (error) {
    await release(account.host.backend.store, 'oauthGrants', row);
    throw authorityFailure(error);
  }
  await replace(account, row, renewed);
}

/** The grant that follows `stale`, if any. Of all the Runs that ask, in any process, one refreshes and the rest wait. */
export async function renewGrant(account: Account, stale: Grant): Promise<Grant | undefined> {
  const { store } = account.host.backend;
  const { refreshToken } = stale.tokens;
  for (;;) {
    const row = await findGrant(store.db, account);
    if (row?.sealed !== stale.row.sealed) return readGrant(account);
    if (!refreshToken) return undefined;
    if (!isClaimed(row) && (await claim(store, 'oauthGrants', row)))
      await spendRefreshToken(account, stale, refreshToken);
    else await sleep(CLAIM_POLL_MS);
  }
}

/** The account's grant, refreshed if its token is about to run out. During an outage the old token is tried. */
export async function usableGrant(account: Account): Promise<Grant | undefined> {
  const grant = await readGrant(account);
  const { refreshToken, refreshAt = Infinity } = grant?.tokens ?? {};
  if (!grant || !refreshToken || Date.now() < refreshAt) return grant;
  return renewGrant(account, grant).catch((error: unknown) => {
    if (error instanceof McpFailure) return grant;
    throw error;
  });
}
