import { messageHandlers } from '../../store/messages/deliver.js';
import { applyDueResolution } from '../../store/requests/unknown-outcomes.js';
import type { Feature } from './feature.js';

/** The deferred work of Runs themselves: resolutions that wait for a deadline, and messages between agents. */
export const ledger: Feature = {
  open: (host) => ({
    apply_resolution: (message) => applyDueResolution(host.store, message),
    ...messageHandlers(host),
  }),
};
