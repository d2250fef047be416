import { expect, jest, test } from '@jest/globals';
import { mcpToolkit } from 'perdure/mcp';
import { startStack } from '../../support/stack.js';
import { agentWith, model } from './caller.js';

for (const side of ['client', 'server'])
  jest.unstable_mockModule(`@modelcontextprotocol/${side}`, () => {
    const error = new Error(`Cannot find package '@modelcontextprotocol/${side}' imported from perdure`);
    throw Object.assign(error, { code: 'ERR_MODULE_NOT_FOUND' });
  });

test('without the SDK, a Run and the route both say what to install', async () => {
  const agents = [agentWith('caller', mcpToolkit({ name: 'shop', command: 'node' }))];
  const stack = await startStack({ model, agents, mcp: true }, { runtime: 'ephemeral' });
  try {
    const { failure } = await stack.client.run('caller', '[]');
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
    const { detail }: any = await (await fetch(`${stack.url}/mcp`, { method: 'POST', body })).json();
    expect(failure.message).toContain('npm install @modelcontextprotocol/client');
    expect(detail).toContain('npm install @modelcontextprotocol/server');
  } finally {
    await stack.stop();
  }
});
