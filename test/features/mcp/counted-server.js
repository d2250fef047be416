// A server on standard input and output that notes each of its starts. Like some SDKs' servers, a `strict` one exits
// unless its first message is `initialize`. A `refusing` one answers and then exits, and a `silent` one hangs.
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [file, manner] = process.argv.slice(2);
appendFileSync(file, 'started\n');

const RESULTS = {
  initialize: {
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'counted', version: '1' },
  },
  'tools/list': { tools: [{ name: 'ping', inputSchema: { type: 'object' } }] },
  'tools/call': { content: [{ type: 'text', text: 'pong' }] },
};
const UNKNOWN = { error: { code: -32601, message: 'Method not found' } };

let isBroken = false;
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const result = RESULTS[method];
  if (id === undefined || isBroken) continue;
  if (!result && manner === 'strict') process.exit(1);
  isBroken = !result && manner === 'silent';
  if (!isBroken) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...(result ? { result } : UNKNOWN) }));
  if (!result && manner === 'refusing') process.exit(1);
}
