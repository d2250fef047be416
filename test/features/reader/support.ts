import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { connect } from 'node:net';

/** What the resolver gives for most hosts. It is never dialled. */
export const PUBLIC = '93.184.215.14';
const ADDRESSES = {
  'inner.test': ['10.0.0.7'],
  'mixed.test': [PUBLIC, '192.168.1.1'],
  localhost: ['127.0.0.1'],
};

/** Every connection goes to `port` on loopback, so that even a broken guard could reach nothing else. */
export const reachOnly = (port, dialled: string[] = []) => ({
  resolve: async (host) => ADDRESSES[host] ?? [PUBLIC],
  async dial(address) {
    dialled.push(address);
    return connect(port, '127.0.0.1');
  },
});

/** A route is `[type, body, headers?]`, or a handler. With `pem` it serves HTTPS. */
export async function startServer(routes, pem?) {
  const hits: string[] = [];
  function serve(request, response) {
    const { pathname, searchParams } = new URL(request.url, 'http://any.test');
    hits.push(request.headers.host + pathname);
    if (pathname === '/redirect') return response.writeHead(302, { location: searchParams.get('to') }).end();
    const route = routes[pathname];
    if (typeof route === 'function') return route(request, response);
    if (!route) return response.writeHead(404, { 'content-type': 'text/html' }).end('<p>Not found');
    response.writeHead(200, { 'content-type': route[0], ...route[2] }).end(route[1]);
  }
  const server = pem ? https.createServer({ key: pem, cert: pem }, serve) : http.createServer(serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as any).port,
    hits,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** A whole PDF, with a page for each content stream. */
export function pdfOfStreams(streams: (string | Buffer)[], filter = '') {
  const pages = streams.flatMap((stream, index) => [
    `<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>/Contents ${5 + 2 * index} 0 R>>`,
    `<</Length ${stream.length}${filter}>>\nstream\n${stream.toString('latin1')}\nendstream`,
  ]);
  const kids = streams.map((_, index) => `${4 + 2 * index} 0 R`).join(' ');
  const objects = [
    '<</Type/Catalog/Pages 2 0 R>>',
    `<</Type/Pages/Kids[${kids}]/Count ${streams.length}>>`,
    '<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>',
    ...pages,
  ];
  let body = '%PDF-1.4\n';
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${`${body.length}`.padStart(10, '0')} 00000 n \n`;
    body += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  const trailer = `trailer\n<</Size ${objects.length + 1}/Root 1 0 R>>\nstartxref\n${body.length}\n%%EOF`;
  return Buffer.from(body + table + trailer, 'latin1');
}

/** Each page is its lines. One that starts with `!` is set large. */
export function pdfOf(...pages: string[][]) {
  const drawn = (line, index) =>
    `BT /F ${line.startsWith('!') ? 18 : 10} Tf 50 ${750 - 13 * index} Td (${line.replace(/^!/, '')}) Tj ET`;
  return pdfOfStreams(pages.map((lines) => lines.map(drawn).join('\n')));
}

export const HANDBOOK = pdfOf(
  ['!Handbook', 'Welcome to the company and to its many rules.'],
  [],
  ['!Retention', 'Invoices are kept for seven years, and then the in-', 'voices are shredded.'],
);
