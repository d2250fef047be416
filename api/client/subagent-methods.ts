import type { ClientOptions, Transport } from './transport.js';

export const subagentMethods = (_call: Transport, _options: ClientOptions) => ({});
