export type { AuthOptions, Identity } from '../../shared/access/auth-options.js';
