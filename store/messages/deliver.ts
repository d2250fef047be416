import type { Backend } from '../backend.js';
import type { OutboxHandlers } from '../outbox/outbox.js';

export const messageHandlers = (_backend: Backend): OutboxHandlers => ({});
