import pg from 'pg';

/** PostgreSQL could not be reached or would not let us in, whatever the reason. */
export class NoConnection extends Error {}

/** The SQLSTATEs that blame the statement or its values. Any other, such as a deadlock or a full disk, may pass. */
const BAD_STATEMENT = /^(0A|2[123]|25P02|42(?!501)|54|P0)/;
const SQLITE_OUTAGE = /^SQLITE_(BUSY|LOCKED|NOMEM|READONLY|IOERR|CORRUPT|FULL|CANTOPEN|PROTOCOL|NOTADB)/;
const SYSTEM_OUTAGE = /^E(CONN|HOST|NET|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|NOSPC|DQUOT|IO$|ROFS|[MN]FILE|NOMEM)/;
/** `pg` gives these errors no code. */
const LOST_CONNECTION = /^(Connection terminated|Query read timeout|Client .* is not queryable)/;

/** Whether an error tells of something that is down, so that the same work may succeed later. */
export function isOutage(error: unknown): boolean {
  const { code = '', message = '' } = Object(error) as { code?: string; message?: string };
  if (error instanceof pg.DatabaseError) return !BAD_STATEMENT.test(code);
  if (error instanceof NoConnection || code === 'unavailable') return true;
  return SQLITE_OUTAGE.test(code) || SYSTEM_OUTAGE.test(code) || LOST_CONNECTION.test(message);
}

export function isDiskFullError(error: unknown): boolean {
  const { code } = Object(error) as { code?: string };
  return code === 'SQLITE_FULL' || code === '53100';
}

/** PostgreSQL's `insufficient_privilege`. */
export const isDenied = (error: unknown): boolean =>
  error instanceof pg.DatabaseError && error.code === '42501';
