import { once } from 'node:events';
import { connect } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { captureTools, defineBrowser, sessionTools } from 'perdure/browser';
import { WebSocketServer } from 'ws';
import { isPublicAddress } from '../../../features/reader/public-address.js';
import { startPublicProxy } from '../../../features/browser/public-proxy.js';
import { optionalPeer } from '../../../shared/optional-peer.js';
import { NetworkPolicy, pageUrl } from '../../../features/reader/network.js';

test('only global unicast addresses are public', () => {
  const local = `0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.31.255.255 192.168.0.1 198.19.0.1 224.0.0.1
    255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::ffff:a00:1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fd00::1 fe80::1%eth0 ff02::1 a.test 127.1`;
  expect(local.split(/\s+/).filter(isPublicAddress)).toEqual([]);
  expect(['93.184.215.14', '172.32.0.1', '100.128.0.1', '2606:2800::1'].every(isPublicAddress)).toBe(true);
});

test('hosts are read as people type them, and none can widen the rule', () => {
  const hosts = [' Shop.test ', 'https://shop.test/', 'shop.test:443', 'shop.test:8443', 'bücher.test'];
  expect(NetworkPolicy.parse({ mode: 'ExactHosts', hosts })).toMatchObject({
    hosts: ['shop.test', 'shop.test:8443', 'xn--bcher-kva.test'],
  });
  for (const host of [
    '*',
    '*.a.test',
    '.a.test',
    'a.test,b.test',
    'a.test;b.test',
    'http://a.test',
    'a.test/docs',
    'u@a.test',
    '',
  ])
    expect(() => defineBrowser({ network: { mode: 'ExactHosts', hosts: [host] } })).toThrow(
      'is not one HTTPS host',
    );
});

test('only a web URL without credentials is opened, in any mode', () => {
  const open = (url) => pageUrl(url, { mode: 'Unrestricted' }).href;
  expect([' shop.test/a b ', 'shop.test:8443/x'].map(open)).toEqual([
    'https://shop.test/a%20b',
    'https://shop.test:8443/x',
  ]);
  for (const url of [
    'file:///tmp/x',
    'javascript:void(0)',
    'chrome://version',
    'view-source:https://a.test',
    'data:,x',
    '',
  ])
    expect(() => open(url)).toThrow('Only an http');
  expect(() => open('https://u:p@shop.test')).toThrow('no user name or password');
  for (const url of ['http://shop.test', 'https://a.shop.test', 'https://shop.test:8443'])
    expect(() => pageUrl(url, { mode: 'ExactHosts', hosts: ['shop.test'] })).toThrow('is not allowed');
});

test('PublicWeb over CDP is refused as unsupported', () => {
  expect(() => defineBrowser({ network: { mode: 'PublicWeb' }, cdpUrl: 'ws://127.0.0.1:0' })).toThrow(
    'unsupported',
  );
});

test('a mistaken option is refused, and never read as no approval', () => {
  const browser = defineBrowser({ network: { mode: 'Unrestricted' } });
  for (const approval of [['clik'], true])
    expect(() => sessionTools(browser, { approval } as any)).toThrow(/approval.*"click"/);
  expect(() => sessionTools(browser, { approvals: ['click'] } as any)).toThrow('approvals');
  expect(() => browser.session({} as any, { scope: 'Run' } as any)).toThrow('scope');
  expect(() => captureTools(browser, { execution: 'readonly' } as any)).toThrow('execution');
  expect(() => captureTools({} as any)).toThrow('made by defineBrowser');
});

test('the proxy waits for a greeting that comes in pieces, without holding up its worker', async () => {
  const proxy = await startPublicProxy({} as any);
  const socket = connect(proxy.port, '127.0.0.1').on('error', () => {});
  await new Promise((sent) => socket.write(Buffer.from([5, 2, 0]), sent));
  for (let turns = 0; turns < 10; turns++) await setImmediate();
  socket.write(Buffer.from([2]));
  expect([...(await once(socket, 'data').finally(proxy.close))[0]]).toEqual([5, 0]);
});

test('a `cdpUrl` that is not a browser fails the call, and not the worker', async () => {
  const server = new WebSocketServer({ port: 0, host: '127.0.0.1' });
  await once(
    server.on('connection', (socket) => socket.send('Welcome')),
    'listening',
  );
  const cdpUrl = `ws://127.0.0.1:${(server.address() as any).port}`;
  const passing = defineBrowser({ network: { mode: 'Unrestricted' }, cdpUrl }).pass(async () => {});
  await expect(passing.finally(() => server.close())).rejects.toThrow('The browser failed');
});

test('a missing Chromium or peer is a message that says what to install', async () => {
  for (const path of ['./absent', './test']) {
    const browser = defineBrowser({ network: { mode: 'Unrestricted' }, launch: { path } });
    await expect(browser.pass(async () => {})).rejects.toThrow('apt-get install chromium');
  }
  const name = 'absent-peer';
  await expect(optionalPeer(name, 'perdure/x', () => import(name))).rejects.toThrow(
    'npm install absent-peer',
  );
});

test('approval of clicks takes in key presses, which can click too', () => {
  const browser = defineBrowser({ network: { mode: 'Unrestricted' } });
  const tools = sessionTools(browser, { approval: ['click'] }).tools as any[];
  const guarded = tools.filter(({ approval }) => approval?.({}, {})).map(({ name }) => name);
  expect(guarded).toEqual(['browser_click', 'browser_press']);
});
