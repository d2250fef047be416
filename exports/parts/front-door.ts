export type { AuthOptions, Identity } from '../../shared/access/auth-options.js';
export type { WebhookEvent } from '../../store/webhooks/webhook-event.js';
