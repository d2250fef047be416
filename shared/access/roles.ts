import { PerdureError } from '../errors.js';
import type { Caller, Role } from '../identity.js';

export const ROLES = ['submitter', 'approver', 'operator'] as const satisfies Role[];

/**
 * An operator has every role. So has a principal with no list of roles: authentication always gives a list, so
 * that one came from the host's own code or command line, which has the database anyway.
 */
export const hasRole = ({ principal: { roles } }: Caller, role: Role): boolean =>
  roles === undefined || roles.includes(role) || roles.includes('operator');

export function requireRole(caller: Caller, role: Role, what = 'This'): void {
  if (!hasRole(caller, role)) throw new PerdureError('forbidden', `${what} needs the role "${role}"`);
}

/** Whether the caller opened this, or operates its tenant. */
export const controls = (caller: Caller, { ownerId }: { ownerId: string }): boolean =>
  ownerId === caller.principal.id || hasRole(caller, 'operator');

export function requireControl(caller: Caller, thread: { ownerId: string }): void {
  if (!controls(caller, thread))
    throw new PerdureError('forbidden', 'This Thread belongs to another principal');
}
