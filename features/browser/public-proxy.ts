import { once } from 'node:events';
import { createServer, Socket, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { connectTo } from '../reader/index.js';
import type { BrowserSettings } from './options.js';

const MAX_CONNECTIONS = 512;

// SOCKS 5 (RFC 1928). Chromium sends every connection through it alike, and always names the host as text.
const NO_AUTHENTICATION = Buffer.from([5, 0]);
const CONNECT_BY_NAME = Buffer.from([5, 1, 0, 3]);
const reply = (code: number) => Buffer.from([5, code, 0, 1, 0, 0, 0, 0, 0, 0]);
const [GRANTED, REFUSED] = [reply(0), reply(2)];

/** A byte at a time: while any is left unread, `readable` fires at once, and waiting for it would never yield. */
async function take(socket: Socket, size: number): Promise<Buffer> {
  const bytes: Buffer[] = [];
  while (bytes.length < size) {
    const byte = socket.read(1) as Buffer | null;
    if (byte) bytes.push(byte);
    else await once(socket, 'readable');
  }
  return Buffer.concat(bytes);
}
const takeCounted = async (socket: Socket) => take(socket, (await take(socket, 1)).readUInt8());

async function serve(settings: BrowserSettings, socket: Socket): Promise<void> {
  await take(socket, 1);
  await takeCounted(socket);
  socket.write(NO_AUTHENTICATION);
  if (!(await take(socket, 4)).equals(CONNECT_BY_NAME)) return void socket.end(REFUSED);
  const host = (await takeCounted(socket)).toString();
  const port = (await take(socket, 2)).readUInt16BE();
  const reach = { ...settings, network: { mode: 'PublicWeb' as const } };
  const upstream = await connectTo(reach, host, port).catch(() => undefined);
  if (!upstream) return void socket.end(REFUSED);
  if (upstream instanceof Socket) upstream.unref();
  socket.write(GRANTED);
  pipeline(socket, upstream, socket, () => undefined);
}

/**
 * The `PublicWeb` guard against SSRF: a loopback proxy that connects only to public addresses. It keeps no process
 * alive.
 */
export async function startPublicProxy(settings: BrowserSettings, port = 0) {
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.unref());
    socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
    serve(settings, socket).catch(() => socket.destroy());
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, '127.0.0.1').unref(), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close(): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
