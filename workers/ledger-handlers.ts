import { messageHandlers } from '../store/messages/deliver.js';
import type { OutboxHandlers } from '../store/outbox/outbox.js';
import { applyDueResolution } from '../store/requests/unknown-outcomes.js';
import type { Backend } from '../store/backend.js';

/** The outbox messages that need nothing of Temporal. Both runtimes deliver them. */
export function ledgerHandlers(backend: Backend): OutboxHandlers {
  return {
    apply_resolution: (message) => applyDueResolution(backend.store, message),
    ...messageHandlers(backend),
  };
}
