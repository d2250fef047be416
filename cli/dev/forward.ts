import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { cannotListen } from '../../api/listening.js';
import type { Cleanups } from '../session/session.js';
import type { ListenOptions } from '../terminal/options.js';

/** Windows cannot connect to the address that stands for all. */
const LOOPBACK_OF: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/**
 * Listens for as long as the command lasts, and passes each connection on to the port that `target` gives. So a reload
 * refuses no connection. Returns the port that it listens on.
 */
export async function forwardPort(
  { defer }: Cleanups,
  { port, host }: ListenOptions,
  target: () => Promise<number | undefined>,
): Promise<number> {
  async function forward(client: Socket): Promise<void> {
    client.on('error', () => undefined);
    const to = await target();
    if (to === undefined) return void client.destroy();
    const upstream = connect({
      port: to,
      host: LOOPBACK_OF[host] ?? host,
      noDelay: true,
      allowHalfOpen: true,
    });
    pipeline(client, upstream, client, () => undefined);
  }
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => void forward(client));
  await once(server.listen(port, host), 'listening').catch((cause: unknown) => {
    throw cannotListen(host, port, cause);
  });
  defer(async () => void server.close());
  return (server.address() as AddressInfo).port;
}
