import type { ClientOptions, Transport } from './transport.js';

export const liveMethods = (_call: Transport, _options: ClientOptions) => ({});
