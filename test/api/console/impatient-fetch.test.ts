import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { impatientFetch } from '../../../api/console/app/data/impatient-fetch.js';

// It never ends a reply. `/200` and `/502` begin one.
const server = createServer(({ url = '' }, response) => {
  if (url !== '/nothing') response.writeHead(Number(url.slice(1))).write('{');
});
beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => {
  server.closeAllConnections();
  server.close();
});

test.each(['nothing', '200', '502'])('a server that falls silent after %s is given up', async (path) => {
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${path}`;
  const reading = impatientFetch(url, {}, 300).then((response) => response.text());
  await expect(reading).rejects.toThrow('The server does not answer');
});
