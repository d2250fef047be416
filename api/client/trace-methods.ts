import type { ClientOptions, Transport } from './transport.js';

export const traceMethods = (_call: Transport, _options: ClientOptions) => ({});
