import type { Me } from '../routes/operations.js';
import { segment, type ClientOptions, type Transport } from './transport.js';

export const operationMethods = (call: Transport, _options: ClientOptions) => ({
  me: () => call<Me>('/v1/me'),
  /** For operators: the stack and causes behind a failure. */
  diagnostics: (submissionId: string) =>
    call<{ diagnostics: string | null }>(`/v1/submissions/${segment(submissionId)}/diagnostics`),
});
