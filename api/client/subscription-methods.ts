import type { Transport } from './transport.js';

export const subscriptionMethods = (_call: Transport) => ({});
