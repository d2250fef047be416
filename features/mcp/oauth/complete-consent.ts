import { setTimeout as sleep } from 'node:timers/promises';
import { invalidField, PerdureError } from '../../../shared/errors.js';
import { sha256 } from '../../../shared/hash.js';
import { now, type Caller } from '../../../shared/identity.js';
import type { Backend } from '../../../store/backend.js';
import type { RequestRow } from '../../../store/database/tables.js';
import { closeRequest, detailOf, getRequest } from '../../../store/requests/request-rows.js';
import type { Store } from '../../../store/store.js';
import { syncHold } from '../../../store/submissions/lane.js';
import { withThread, type LockedThread } from '../../../store/threads/locked-thread.js';
import { loadSdk } from '../transport.js';
import type { PendingConsent } from './ask-consent.js';
import { codeOf, redeem } from './authority.js';
import { oauthOf } from './config.js';
import { seal, unseal } from './seal.js';
import { claim, CLAIM_POLL_MS, findConsent, isClaimed, release, type ConsentRow } from './tables.js';

const conflict = (message: string) => new PerdureError('conflict', message);

async function close(thread: LockedThread, consent: ConsentRow, granted: boolean): Promise<void> {
  const { tenant, id, requestId, principalId } = consent;
  await thread.db
    .updateTable('oauthConsents')
    .set({ sealed: null, claimedUntil: null })
    .where((eb) => eb.and({ tenant, id }))
    .execute();
  const request = await getRequest(thread.db, tenant, requestId);
  if (request.status !== 'open') return;
  await closeRequest(thread, request, { payload: { granted }, by: principalId, at: now() });
  await syncHold(thread, request.submissionId);
}

/** Every other Run that waits for this account goes on too. One that needs more scopes asks again. */
async function closeOthers(store: Store, { tenant, grantId }: ConsentRow): Promise<void> {
  const others = await store.db
    .selectFrom('oauthConsents as consent')
    .innerJoin('oauthGrants as granted', (join) =>
      join.onRef('granted.tenant', '=', 'consent.tenant').onRef('granted.id', '=', 'consent.grantId'),
    )
    .innerJoin('requests', (join) =>
      join.onRef('requests.tenant', '=', 'consent.tenant').onRef('requests.id', '=', 'consent.requestId'),
    )
    .selectAll('consent')
    .where((eb) =>
      eb.and({ 'consent.tenant': tenant, 'consent.grantId': grantId, 'requests.status': 'open' }),
    )
    .whereRef('requests.openedAt', '<=', 'granted.grantedAt')
    .execute();
  for (const other of others)
    await withThread(store, 'oauth_close', other, (thread) => close(thread, other, true));
}

/** RFC 9207: an answer from another server than the one that was asked is not read any further. */
async function checkIssuer({ authority: { metadata } }: PendingConsent, answer: URLSearchParams) {
  const sdk = await loadSdk();
  try {
    sdk.validateAuthorizationResponseIssuer({
      iss: answer.get('iss') ?? undefined,
      expectedIssuer: metadata?.issuer,
      issParameterSupported: metadata?.authorization_response_iss_parameter_supported === true,
    });
  } catch {
    throw conflict('This answer is not from the authorization server that was asked');
  }
}

async function spendCode(
  { store, registry }: Backend,
  consent: ConsentRow & { sealed: string },
  answer: URLSearchParams,
) {
  const oauth = oauthOf(registry);
  const pending = await unseal<PendingConsent>(oauth, consent.id, consent.sealed);
  if (!pending)
    throw conflict('This consent was begun under an `oauth.secret` that the config no longer has');
  await checkIssuer(pending, answer);
  const refusal = answer.get('error');
  if (refusal === 'access_denied')
    return withThread(store, 'oauth_close', consent, (thread) => close(thread, consent, false));
  const failed = (error: unknown) =>
    conflict(`The authorization server gave no access (${codeOf(error)}). Open the link again`);
  const authorizationCode = answer.get('code');
  if (!authorizationCode) throw failed({ code: refusal ?? 'no_code' });

  const { authority, server, codeVerifier, redirectUri } = pending;
  const code = { authorizationCode, codeVerifier, redirectUri, iss: answer.get('iss') ?? undefined };
  const { tokens, scope } = await redeem(authority, code).catch((error: unknown) => {
    throw failed(error);
  });
  const { tenant, grantId: id, principalId } = consent;
  const values = {
    scope: (scope ?? pending.scope)?.replace(/[^ -~]/g, '') ?? null,
    sealed: await seal(oauth, id, tokens),
    claimedUntil: null,
    grantedAt: now(),
  };
  await withThread(store, 'oauth_grant', consent, async (thread) => {
    await thread.db
      .insertInto('oauthGrants')
      .values({ tenant, id, principalId, server, origin: authority.origin, ...values })
      .onConflict((clash) => clash.columns(['tenant', 'id']).doUpdateSet(values))
      .execute();
    await close(thread, consent, true);
  });
}

function checkOpen(request: RequestRow): void {
  const { expiresAt } = detailOf(request);
  const status = request.status === 'open' && expiresAt && expiresAt <= now() ? 'expired' : request.status;
  if (status !== 'open') throw conflict(`This consent is no longer wanted: its Request is ${status}`);
}

/**
 * Completes a consent with the address that its authorization server sent the browser back to. That browser must
 * also hold the credentials of the principal who was asked, so a forwarded link connects nobody's account.
 */
export async function completeConsent(call: Backend & { caller: Caller; signal: AbortSignal }, url: string) {
  const { store, caller } = call;
  const answer = new URL(url).searchParams;
  const state = answer.get('state');
  if (!state)
    throw invalidField('url', 'Has no `state`. Give the whole address that the browser came back to');
  for (;;) {
    const consent = await findConsent(store.db, { tenant: caller.tenant, id: sha256(state) });
    if (consent?.principalId !== caller.principal.id)
      throw conflict('No consent of yours waits for this. A link works only for the person who was asked');
    const request = await getRequest(store.db, caller.tenant, consent.requestId);
    // A second click gets the first one's reply.
    if (consent.sealed === null) {
      await closeOthers(store, consent);
      return getRequest(store.db, caller.tenant, consent.requestId);
    }
    checkOpen(request);
    const held = { ...consent, sealed: consent.sealed };
    if (!isClaimed(held) && (await claim(store, 'oauthConsents', held))) {
      await spendCode(call, held, answer).catch(async (error: unknown) => {
        await release(store, 'oauthConsents', held);
        throw error;
      });
    } else {
      if (call.signal.aborted)
        throw new PerdureError('unavailable', 'This consent is being completed. Try again');
      await sleep(CLAIM_POLL_MS);
    }
  }
}
