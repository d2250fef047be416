import { z } from 'zod';
import { Key } from '../../shared/identity.js';
import { getSubmission } from '../../store/submissions/ledger.js';
import { defineRoute } from '../http/route.js';

export const diagnosticRoutes = [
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
