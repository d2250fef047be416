import { fromNow, now } from '../../../shared/identity.js';
import type { Database } from '../../../store/database/tables.js';
import type { Store } from '../../../store/store.js';

interface Claimable {
  tenant: string;
  id: string;
  principalId: string;
  /** Until when one process alone may spend the refresh token or the code that goes with this row. */
  claimedUntil: string | null;
}

/** One principal's tokens for one server. */
export interface GrantRow extends Claimable {
  server: string;
  origin: string;
  scope: string | null;
  sealed: string;
  grantedAt: string;
}

/** What completing a consent Request needs. Its id is the digest of its link's `state`. */
export interface ConsentRow extends Claimable {
  grantId: string;
  threadId: string;
  requestId: string;
  /** Null once its code has been spent. */
  sealed: string | null;
}

declare module '../../../store/database/tables.js' {
  interface Tables {
    oauthGrants: GrantRow;
    oauthConsents: ConsentRow;
  }
}
declare module '../../../store/commits.js' {
  interface CommitNames {
    oauth: 'oauth_claim' | 'oauth_refresh' | 'oauth_grant' | 'oauth_close' | 'oauth_revoke';
  }
}
declare module '../../../store/outbox/outbox.js' {
  interface OutboxMessages {
    revoke_tokens: { grantId: string; sealed: string };
  }
}

export type RowRef = { tenant: string; id: string };

export const findGrant = (db: Database, { tenant, id }: RowRef) =>
  db
    .selectFrom('oauthGrants')
    .selectAll()
    .where((eb) => eb.and({ tenant, id }))
    .executeTakeFirst();

export const findConsent = (db: Database, { tenant, id }: RowRef) =>
  db
    .selectFrom('oauthConsents')
    .selectAll()
    .where((eb) => eb.and({ tenant, id }))
    .executeTakeFirst();

type Table = 'oauthGrants' | 'oauthConsents';
type Held = RowRef & { sealed: string };

/** Four times a token request's time limit, as a busy process must not lose its claim. */
const CLAIM_MS = 60_000;

/** How often a process that waits for another's claim looks at the row. */
export const CLAIM_POLL_MS = 100;

/**
 * Takes the right to spend what a row holds, if it is still as it was read. An authorization server that sees a code
 * or a refresh token twice may revoke all that came of it.
 */
export async function claim(store: Store, table: Table, { tenant, id, sealed }: Held): Promise<boolean> {
  const { numUpdatedRows } = await store.write('oauth_claim', ({ db }) =>
    db
      .updateTable(table)
      .set({ claimedUntil: fromNow(CLAIM_MS) })
      .where((eb) => eb.and({ tenant, id, sealed }))
      .where((eb) => eb('claimedUntil', 'is', null).or('claimedUntil', '<=', now()))
      .executeTakeFirstOrThrow(),
  );
  return numUpdatedRows > 0;
}

export const isClaimed = ({ claimedUntil }: Claimable): boolean =>
  claimedUntil !== null && claimedUntil > now();

export async function release(store: Store, table: Table, { tenant, id, sealed }: Held): Promise<void> {
  await store.write('oauth_claim', ({ db }) =>
    db
      .updateTable(table)
      .set({ claimedUntil: null })
      .where((eb) => eb.and({ tenant, id, sealed }))
      .execute(),
  );
}
