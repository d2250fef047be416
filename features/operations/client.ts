import { createTransport, type ClientOptions } from '../../api/client/transport.js';
import type { ApiOf } from '../../api/http/route.js';
import type { operationRoutes } from './routes.js';

type Api = ApiOf<typeof operationRoutes>;

export function operationMethods(options: ClientOptions) {
  const call = createTransport<Api>(options);
  return {
    /** For operators: Submissions across Threads, newest first. */
    findSubmissions: (query?: Api['GET /v1/submissions']['query']) => call('GET /v1/submissions', { query }),
    /** Goes on from where a failed Run stopped. Asking again gives the same Receipt. */
    retry: (id: string) => call('POST /v1/submissions/{id}/retry', { params: { id } }),
    usage: (query?: Api['GET /v1/usage']['query']) => call('GET /v1/usage', { query }),
    /** The response whose body is the CSV, not yet read. */
    usageCsv: (query?: Api['GET /v1/usage']['query']) => call('GET /v1/usage.csv', { query, unread: true }),
    /** Takes a principal's id out of the usage totals, and keeps the amounts. */
    anonymizeUsage: (principal: string) => call('POST /v1/usage/anonymize', { body: { principal } }),
    overview: (query?: Api['GET /v1/overview']['query']) => call('GET /v1/overview', { query }),
  };
}
