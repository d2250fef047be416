import type { Transport } from './transport.js';

export const memoryMethods = (_call: Transport) => ({});
