import { randomBytes } from 'node:crypto';
import type { OAuthClientInformationMixed, OAuthClientProvider } from '@modelcontextprotocol/client';
import type { Ask } from '../../../activities/tools/suspension.js';
import { isInAudience } from '../../../shared/access/roles.js';
import { audienceIn } from '../../../shared/audience.js';
import { isGuest } from '../../../shared/config/guest.js';
import { messageOf, PerdureError } from '../../../shared/errors.js';
import { sha256 } from '../../../shared/hash.js';
import { EXPECTS_DECLINE } from '../../../shared/requests/request.js';
import { clip } from '../../../shared/text.js';
import { getThread } from '../../../store/log/thread-log.js';
import type { Challenge } from '../failure.js';
import { loadSdk } from '../transport.js';
import { authorityFailure, checkEndpoint, fetchFor, type Authority } from './authority.js';
import { oauthOf } from './config.js';
import { readGrant, type Account, type Grant } from './grants.js';
import { seal } from './seal.js';

/** What a consent's row keeps, encrypted, so that any process can complete it. */
export interface PendingConsent {
  authority: Authority;
  server: string;
  scope?: string;
  codeVerifier: string;
  redirectUri: string;
}

type Found = Omit<Authority, 'client'>;

const refusal = (message: string) => new PerdureError('invalid_config', message);

const issuerOf = ({ metadata, url }: Found) => (metadata?.issuer ?? url).replace(/\/$/, '');

async function discover({ url }: Account, { resourceMetadataUrl }: Challenge) {
  const sdk = await loadSdk();
  const { origin } = new URL(url);
  const info = await sdk.discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn: fetchFor(origin) });
  const { resourceMetadata } = info;
  await sdk.selectResourceURL(url, {} as OAuthClientProvider, resourceMetadata).catch(() => {
    throw refusal('its OAuth metadata is that of another resource');
  });
  const found: Found = {
    url: info.authorizationServerUrl,
    metadata: info.authorizationServerMetadata,
    resource: resourceMetadata?.resource,
    origin,
  };
  return { found, offered: resourceMetadata?.scopes_supported?.join(' ') };
}

/** Each account registers for itself: a shared client that its server had dropped would break every link unnoticed. */
async function clientFor(
  account: Account,
  found: Found,
  scope?: string,
  earlier?: Grant,
): Promise<OAuthClientInformationMixed> {
  const { clientId, clientSecret, issuer, clientMetadataUrl } = account.client;
  if (issuer !== undefined && issuer.replace(/\/$/, '') !== issuerOf(found))
    throw refusal(`its authorization server is ${clip(issuerOf(found), 200)}, which is not \`oauth.issuer\``);
  if (clientId) return { client_id: clientId, client_secret: clientSecret };
  if (clientMetadataUrl && found.metadata?.client_id_metadata_document_supported)
    return { client_id: clientMetadataUrl };
  if (found.metadata && !found.metadata.registration_endpoint)
    throw refusal('its authorization server registers no clients. Give its toolkit `oauth: { clientId }`');
  const { clientName, redirectUrl } = oauthOf(account.host.backend.registry);
  if (earlier && issuerOf(earlier.tokens.authority) === issuerOf(found)) {
    const { client } = earlier.tokens.authority;
    if ('redirect_uris' in client && client.redirect_uris.includes(redirectUrl)) return client;
  }
  const sdk = await loadSdk();
  const clientMetadata = sdk.resolveClientMetadata({
    redirectUrl,
    clientMetadata: { client_name: clientName, redirect_uris: [redirectUrl], response_types: ['code'] },
  });
  const { metadata, origin } = found;
  return sdk.registerClient(found.url, { metadata, clientMetadata, scope, fetchFn: fetchFor(origin) });
}

async function prepare(account: Account, challenge: Challenge, state: string) {
  const sdk = await loadSdk();
  const earlier = await readGrant(account);
  const held = earlier?.row.scope ?? undefined;
  const lacksScope = earlier && challenge.status === 403;
  if (lacksScope && !sdk.isStrictScopeSuperset(challenge.scope, held))
    throw refusal('it refuses the account, though that has the scopes that it asks for');

  const { found, offered } = await discover(account, challenge);
  const wanted = sdk.computeScopeUnion(account.client.scope, held, challenge.scope) ?? offered;
  const isRenewable = wanted && found.metadata?.scopes_supported?.includes('offline_access');
  const scope = sdk.computeScopeUnion(wanted, isRenewable ? 'offline_access' : undefined);
  const client = await clientFor(account, found, scope, lacksScope ? earlier : undefined);
  const redirectUri = oauthOf(account.host.backend.registry).redirectUrl;
  const { authorizationUrl, codeVerifier } = await sdk.startAuthorization(found.url, {
    metadata: found.metadata,
    clientInformation: client,
    redirectUrl: redirectUri,
    resource: found.resource,
    scope,
    state,
  });
  checkEndpoint(found.origin, authorizationUrl);
  const authority = { ...found, client };
  const pending: PendingConsent = { authority, server: account.server, scope, codeVerifier, redirectUri };
  return { pending, url: authorizationUrl.href };
}

/** Only a Run's principal can give a consent, so one that they could not see would hold the Run for ever. */
async function checkMayBeAsked({ host, server }: Account, callId: string): Promise<void> {
  const { context, backend, run } = host;
  if (isGuest(context.principal.id))
    throw refusal("it needs a person's consent, and this Run acts as a guest");
  const call = audienceIn(run?.calls.find(({ id }) => id === callId)?.stream);
  const thread = await getThread(backend.store.db, context);
  if (!backend.registry.auth || (isInAudience(context, call) && isInAudience(context, thread))) return;
  const why = 'it is for staff only, and needs the consent of a principal who is not staff';
  host.warn(`The MCP server "${server}" cannot be connected`, why);
  throw refusal(why);
}

/** The Request that asks a Run's principal to connect their account, or to widen what it may do. */
export async function consentRequest(account: Account, challenge: Challenge, callId: string): Promise<Ask> {
  const { host, tenant, server } = account;
  const principalId = host.context.principal.id;
  await checkMayBeAsked(account, callId);
  const state = randomBytes(32).toString('base64url');
  const { pending, url } = await prepare(account, challenge, state).catch((error: unknown) => {
    // No token has been sent here, so the text is safe for operators.
    host.warn(`A consent for the MCP server "${server}" could not be prepared`, clip(messageOf(error), 300));
    throw authorityFailure(error);
  });
  const id = sha256(state);
  const sealed = await seal(oauthOf(host.backend.registry), id, pending);
  const scopes = pending.scope ? ` It asks for: ${clip(pending.scope, 500)}.` : '';
  return {
    kind: 'consent',
    about: `Connect your account at ${new URL(account.url).host}, so that the agent can use "${server}".${scopes}`,
    expects: EXPECTS_DECLINE,
    for: principalId,
    url,
    expiresInMs: account.client.expiresIn,
    blocking: account.client.blocking,
    onOpen: ({ db, ref }, requestId) =>
      db
        .insertInto('oauthConsents')
        .values({
          tenant,
          id,
          grantId: account.id,
          principalId,
          threadId: ref.threadId,
          requestId,
          sealed,
          claimedUntil: null,
        })
        .execute(),
  };
}
