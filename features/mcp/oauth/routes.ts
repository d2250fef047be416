import { z } from 'zod';
import { defineRoute, Next, nextAfter, PageQuery } from '../../../api/http/route.js';
import { hasRole } from '../../../shared/access/roles.js';
import { Key } from '../../../shared/identity.js';
import { HttpUrl } from '../../../shared/schemas/checks.js';
import { enqueue } from '../../../store/outbox/outbox.js';
import { responseOf } from '../../../store/requests/request-rows.js';
import { completeConsent } from './complete-consent.js';

const GrantView = z.object({
  id: z.string(),
  principalId: z.string(),
  server: z.string().describe("The toolkit's `name`."),
  origin: z.string(),
  scope: z.string().nullable(),
  grantedAt: z.string(),
});

export const oauthRoutes = [
  defineRoute('POST /v1/oauth/callback', {
    summary: 'Complete a consent, as the principal who was asked for it',
    body: z.strictObject({
      url: z.string().trim().max(20_000).pipe(HttpUrl).describe('The address that the browser came back to.'),
    }),
    reply: z.object({ granted: z.boolean(), requestId: z.string(), threadId: z.string() }),
    async handle(call) {
      const request = await completeConsent(call, call.body.url);
      const { granted = false } = (responseOf(request)?.payload ?? {}) as { granted?: boolean };
      return { granted, requestId: request.id, threadId: request.rootId };
    },
  }),
  defineRoute('GET /v1/oauth/grants', {
    summary: "List the accounts that the caller has connected. An operator gets the tenant's",
    query: PageQuery.extend({ principal: Key.optional() }),
    reply: z.object({ grants: z.array(GrantView), next: Next }),
    async handle({ store, caller, query: { principal, after, limit } }) {
      let query = store.db
        .selectFrom('oauthGrants')
        .select(GrantView.keyof().options)
        .where('tenant', '=', caller.tenant);
      if (!hasRole(caller, 'operator')) query = query.where('principalId', '=', caller.principal.id);
      if (principal !== undefined) query = query.where('principalId', '=', principal);
      if (after !== undefined) query = query.where('id', '>', after);
      const grants = await query.orderBy('id').limit(limit).execute();
      return { grants, next: nextAfter(grants, limit) };
    },
  }),
  defineRoute('DELETE /v1/oauth/grants/{id}', {
    summary: "Erase an account's tokens, and have its authorization server revoke them",
    reply: z.object({ revoked: z.boolean().describe('False if the caller has no such grant.') }),
    handle: ({ store, caller, params: { id } }) =>
      store.write('oauth_revoke', async (tx) => {
        const { tenant, principal } = caller;
        let query = tx.db.deleteFrom('oauthGrants').where((eb) => eb.and({ tenant, id }));
        if (!hasRole(caller, 'operator')) query = query.where('principalId', '=', principal.id);
        const gone = await query.returning('sealed').executeTakeFirst();
        if (gone) await enqueue(tx, 'revoke_tokens', { tenant, grantId: id, sealed: gone.sealed });
        return { revoked: gone !== undefined };
      }),
  }),
];
