import { messageOf, PerdureError } from '../shared/errors.js';

export function cannotListen(host: string, port: number, cause: unknown): PerdureError {
  const taken = (cause as { code?: string }).code === 'EADDRINUSE';
  const why = taken
    ? `Port ${port} is already in use. Choose another with --port`
    : `Cannot listen on ${host}:${port}: ${messageOf(cause)}`;
  return new PerdureError('unavailable', why, { cause });
}

export const urlOf = (host: string, port: number): string =>
  `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
