import type { Transport } from './transport.js';

export const scheduleMethods = (_call: Transport) => ({});
