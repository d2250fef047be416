import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const SERVER_NAME = 'temporal.test';
const API_KEY = 'key-of-the-gateway';
const [PERMISSION_DENIED, UNAUTHENTICATED] = [7, 16];

/** An authority, and one certificate of its that serves both ends. */
function makeCertificates(cwd) {
  const make = (name, ...rest) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    const args = ['req', '-x509', ...key, '-out', `${name}.pem`, '-subj', `/CN=${name}`, ...rest];
    execFileSync('openssl', args, { cwd, stdio: 'pipe' });
  };
  make('ca');
  const extensions = ['basicConstraints=CA:FALSE', `subjectAltName=DNS:${SERVER_NAME}`];
  make('leaf', '-CA', 'ca.pem', '-CAkey', 'ca.key', ...extensions.flatMap((each) => ['-addext', each]));
}

/**
 * Stands on loopback before a Temporal server, as a managed one's front does: it wants a client certificate and
 * an API key, wants each call but the first to name its namespace in a header, and lets nobody register search attributes.
 */
export async function startGateway(upstreamAddress) {
  const folder = mkdtempSync(join(tmpdir(), 'perdure-gateway-'));
  makeCertificates(folder);
  const [ca, cert, key] = ['ca.pem', 'leaf.pem', 'leaf.key'].map((name) => join(folder, name));
  const server = createSecureServer({
    ca: readFileSync(ca),
    cert: readFileSync(cert),
    key: readFileSync(key),
    requestCert: true,
    rejectUnauthorized: true,
  });
  const upstream = connect(`http://${upstreamAddress}`).on('error', () => {});
  const calls = [];

  server.on('stream', (stream: any, headers) => {
    stream.on('error', () => {});
    const refuse = (status) =>
      stream.respond(
        {
          'content-type': 'application/grpc',
          'grpc-status': status,
          'grpc-message': 'Request unauthorized.',
        },
        { endStream: true },
      );
    if (headers.authorization !== `Bearer ${API_KEY}`) return refuse(UNAUTHENTICATED);
    if (headers[':path'].includes('OperatorService')) return refuse(PERMISSION_DENIED);
    const call = { method: headers[':path'].split('/').at(-1), namespace: headers['temporal-namespace'] };
    calls.push(call);
    // Temporal Cloud's rule, from pull request 1712 of temporalio/sdk-typescript.
    const needsNamespace = call.method !== 'GetSystemInfo';
    if (needsNamespace !== (call.namespace !== undefined)) return refuse(PERMISSION_DENIED);

    const forwarded = upstream.request({ ...headers, ':scheme': 'http' });
    let trailers = {};
    stream.on('close', () => forwarded.close()).pipe(forwarded);
    stream.on('wantTrailers', () => stream.sendTrailers(trailers));
    forwarded
      .on('error', () => stream.destroy())
      .on('trailers', (given) => {
        trailers = given;
      });
    forwarded.on('response', (reply) => {
      if (stream.destroyed || stream.closed) return;
      const isWhole = 'grpc-status' in reply;
      stream.respond(reply, { endStream: isWhole, waitForTrailers: !isWhole });
      if (isWhole) forwarded.resume();
      else forwarded.pipe(stream);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    calls,
    env: {
      TEMPORAL_ADDRESS: `127.0.0.1:${(server.address() as any).port}`,
      TEMPORAL_API_KEY: API_KEY,
      TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: ca,
      TEMPORAL_TLS_CLIENT_CERT_PATH: cert,
      TEMPORAL_TLS_CLIENT_KEY_DATA: readFileSync(key, 'utf8'),
    },
    stop() {
      upstream.destroy();
      server.close();
      rmSync(folder, { recursive: true });
    },
  };
}
