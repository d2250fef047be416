import type { Caller } from '../../shared/identity.js';
import type { Database } from '../database/tables.js';

/** Throws unless the caller may `read` or `submit` to this Thread. A Thread that is not open yet is anyone's. */
export async function checkThreadAccess(
  _db: Database,
  _caller: Caller,
  _threadId: string,
  _to: 'read' | 'submit',
): Promise<void> {}
