import type { Caller, Role } from '../identity.js';

export const hasRole = (_caller: Caller, _role: Role): boolean => true;
