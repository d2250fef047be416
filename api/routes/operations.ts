import { z } from 'zod';
import { hasRole, ROLES } from '../../shared/access/roles.js';
import { Key } from '../../shared/identity.js';
import { JsonRecord } from '../../shared/json.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { defineRoute, type Route } from '../http/route.js';

export const Me = z.object({
  tenant: z.string(),
  principal: z.object({ id: z.string(), claims: JsonRecord.optional() }),
  roles: z.array(z.enum(ROLES)).describe('Those in effect: an operator has all three.'),
  authenticated: z.boolean().describe('False when the config has no `auth`.'),
});
export type Me = z.infer<typeof Me>;

export const operationRoutes: Route[] = [
  defineRoute({
    method: 'get',
    path: '/v1/me',
    summary: 'Say who the caller is',
    reply: Me,
    handle: async ({ caller, registry }) => ({
      tenant: caller.tenant,
      principal: { id: caller.principal.id, claims: caller.principal.claims },
      roles: ROLES.filter((role) => hasRole(caller, role)),
      authenticated: registry.auth !== undefined,
    }),
  }),
  defineRoute({
    method: 'get',
    path: '/v1/submissions/{id}/diagnostics',
    summary: "Read the stack and causes behind a Submission's failure",
    role: 'operator',
    params: z.object({ id: Key }),
    reply: z.object({ diagnostics: z.string().nullable() }),
    async handle({ store, caller: { tenant }, params }) {
      const { diagnostics } = await getSubmission(store.db, { tenant, runId: params.id });
      return { diagnostics: JSON.parse(diagnostics ?? 'null') as string | null };
    },
  }),
];
