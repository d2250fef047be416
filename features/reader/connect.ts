import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { ToolError } from '../../shared/tools/tool.js';
import type { Network } from './network.js';
import { isPublicAddress } from './public-address.js';

const CONNECT_MS = 10_000;
/** An address that has not answered by then keeps trying, beside the next (RFC 8305). */
const NEXT_ADDRESS_MS = 300;
const MAX_ADDRESSES = 8;

/** What may be reached, and how. */
export interface Reach {
  network: Network;
  /** Finds a host's addresses. Default: the system's resolver. */
  resolve?: (host: string) => Promise<string[]>;
  /** Connects to an address that has been checked. Default: TCP. */
  dial?: (address: string, port: number) => Promise<Duplex>;
}

const systemResolve = async (host: string) =>
  (await lookup(host, { all: true })).map(({ address }) => address);

async function tcpDial(address: string, port: number): Promise<Socket> {
  const socket = connect({ host: address, port });
  const timer = setTimeout(() => socket.destroy(new Error('The connection timed out')), CONNECT_MS);
  await once(socket, 'connect').finally(() => clearTimeout(timer));
  return socket;
}

/** The first address to answer. A machine whose IPv6 leads nowhere thus still reaches a host that has both kinds. */
async function firstToAnswer(addresses: string[], dial: (address: string) => Promise<Duplex>) {
  const tries: Promise<Duplex>[] = [];
  for (const address of addresses) {
    tries.push(dial(address));
    const pause = new Promise<undefined>((resolve) =>
      setTimeout(resolve, NEXT_ADDRESS_MS, undefined).unref(),
    );
    if (await Promise.race([Promise.any(tries).catch(() => undefined), pause])) break;
  }
  const first = await Promise.any(tries).catch((error: AggregateError) => {
    throw error.errors[0];
  });
  const closeIfLate = (socket: Duplex) => {
    if (socket !== first) socket.destroy();
  };
  for (const each of tries) each.then(closeIfLate, () => undefined);
  return first;
}

/** Under `PublicWeb` it connects to the exact addresses that it checked, which defeats DNS rebinding. */
export async function connectTo(
  { network, resolve = systemResolve, dial = tcpDial }: Reach,
  host: string,
  port: number,
): Promise<Duplex> {
  const addresses = isIP(host) ? [host] : await resolve(host);
  if (addresses.length === 0) throw new ToolError(`${host} has no address`);
  if (network.mode === 'PublicWeb' && !addresses.every(isPublicAddress))
    throw new ToolError(`${host} is not allowed: it is not a public address`);
  return firstToAnswer(addresses.slice(0, MAX_ADDRESSES), (address) => dial(address, port));
}
