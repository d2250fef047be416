export { createClient, type Client } from '../api/client/client.js';
export type { ClientOptions } from '../api/client/transport.js';
export { PerdureError } from '../shared/errors.js';
export type { RequestView } from '../shared/requests/request.js';
export type { Settlement } from '../shared/submissions/settlement.js';
export type { Receipt, SubmissionView } from '../shared/submissions/submission.js';
export type { ThreadEvent } from '../shared/trace/events.js';
export type { StreamOptions } from '../api/client/live-methods.js';
export type { LivePart } from '../shared/live/live-part.js';
