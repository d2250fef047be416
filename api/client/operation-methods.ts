import type { Transport } from './transport.js';

export const operationMethods = (_call: Transport) => ({});
