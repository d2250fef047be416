import type { Role } from '../../../../shared/identity.js';
import type { ThreadView } from '../../../../store/access/thread-access.js';
import { createContext, use } from 'react';
import { useSession } from './api.js';

// The server decides. These only keep a page from offering what it would refuse.

export const useHasRole = (role: Role): boolean => useSession().me.roles.includes(role);

/** `owns`: the caller opened the Thread, or is an operator. `controls`: it may also submit, abort, fork and erase. */
export function useRightsIn({ owner }: ThreadView) {
  const { principal, roles } = useSession().me;
  const owns = roles.includes('operator') || owner === principal.id;
  return { owns, controls: owns && roles.includes('submitter') };
}

/** The caller's rights in the Thread whose page this is. */
export const ThreadRights = createContext({ owns: false, controls: false });

export const useThreadRights = () => use(ThreadRights);
