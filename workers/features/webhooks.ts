import { recordWebhooks } from '../../store/webhooks/deliveries.js';
import { WebhookSender } from '../../store/webhooks/webhook-sender.js';
import type { Feature } from './feature.js';

export const webhooks: Feature = {
  open(host) {
    const { store, registry } = host;
    const sender = new WebhookSender(host);
    store.appendHooks.push((thread, events) => recordWebhooks(registry.webhooks, thread, events));
    return { send_webhook: (message) => sender.handle(message) };
  },
};
