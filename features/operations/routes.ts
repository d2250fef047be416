import { z } from 'zod';
import { After, defineRoute, Next, pageSize, type RouteCall } from '../../api/http/route.js';
import { sendBody } from '../../api/http/unsent.js';
import { Key } from '../../shared/identity.js';
import { Receipt } from '../../shared/submissions/submission.js';
import { withTimeLimit } from '../../shared/time-limit.js';
import { anonymizeUsage } from './anonymize.js';
import { catchUp } from './count.js';
import { usageCsv } from './csv.js';
import { ListedSubmission, listSubmissions, SubmissionFilter } from './list.js';
import { Overview, OverviewQuery, readOverview } from './overview.js';
import { retrySubmission } from './retry.js';
import { readUsage, UsageQuery, UsageReport } from './usage.js';

const CATCH_UP_MS = 20_000;

const countWhatIsLeft = ({ store, caller, signal }: RouteCall) =>
  withTimeLimit(CATCH_UP_MS, signal, (limit) => catchUp(store, caller.tenant, limit));

export const operationRoutes = [
  defineRoute('GET /v1/submissions', {
    summary: 'List Submissions across Threads, newest first',
    role: 'operator',
    query: SubmissionFilter.extend({ after: After, limit: pageSize(100) }),
    reply: z.object({ submissions: z.array(ListedSubmission), next: Next }),
    async handle(call) {
      if (call.query.failedTool !== undefined) await countWhatIsLeft(call);
      return listSubmissions(call.store.db, call.caller.tenant, call.query);
    },
  }),
  defineRoute('POST /v1/submissions/{id}/retry', {
    summary: 'Go on from where a failed Run stopped, in a new Submission for the same principal',
    role: 'submitter',
    status: 202,
    reply: Receipt,
    async handle(call) {
      const receipt = await retrySubmission(call, call.caller, call.params.id);
      call.response.location(`${call.request.baseUrl}/v1/submissions/${receipt.submissionId}`);
      return receipt;
    },
  }),
  defineRoute('GET /v1/usage', {
    summary: 'Read tokens and cost by day, agent, model and principal',
    role: 'operator',
    query: UsageQuery,
    reply: UsageReport,
    async handle(call) {
      await countWhatIsLeft(call);
      return readUsage(call.store.db, call.caller.tenant, call.query);
    },
  }),
  defineRoute('GET /v1/usage.csv', {
    summary: 'Read the same as CSV, for a spreadsheet',
    role: 'operator',
    query: UsageQuery,
    produces: ['text/csv'],
    reply: z.string(),
    async handle(call) {
      const { store, caller, query, response, signal } = call;
      await countWhatIsLeft(call);
      const report = await readUsage(store.db, caller.tenant, query);
      response.attachment(`usage-${report.from}-${report.to}.csv`);
      return sendBody(response, [usageCsv(report)], signal);
    },
  }),
  defineRoute('POST /v1/usage/anonymize', {
    summary: "Take a principal's id out of the usage totals, and keep the amounts",
    role: 'operator',
    body: z.strictObject({ principal: Key }),
    reply: z.object({ anonymized: z.boolean().describe('False if the totals do not have this id.') }),
    async handle(call) {
      await countWhatIsLeft(call);
      return { anonymized: await anonymizeUsage(call.store, call.caller.tenant, call.body.principal) };
    },
  }),
  defineRoute('GET /v1/overview', {
    summary: 'Read outcomes, latency and cost by day, what fails most, and what is unsettled',
    role: 'operator',
    query: OverviewQuery,
    reply: Overview,
    async handle(call) {
      await countWhatIsLeft(call);
      return readOverview(call.store.db, call.caller.tenant, call.query);
    },
  }),
];
