import { afterEach, expect, test } from '@jest/globals';
import { bindAgent, defineAgent } from 'perdure';
import { checkModel, modelsOf } from '../../cli/doctor/check-models.js';
import { resolveConfig } from '../../features/config.js';
import { PROVIDERS, startProvider } from '../support/providers/index.js';

let provider;
afterEach(() => provider?.close());

async function findingsFor(name, script) {
  provider = await startProvider(name, script);
  const findings = [];
  for await (const finding of checkModel(provider.model(), 'default')) findings.push(finding);
  return findings;
}

function able({ text, results, index }) {
  if (results.length > 0) return `It is ${results[0]}.`;
  if (text.includes('locker 7')) return { toolCalls: [{ name: 'read_code', input: { locker: 7 } }] };
  if (text.includes('pencils')) return '{"item": "pencil", "count": 12}';
  return { text: 'OK', usage: { cachedTokens: index > 3 ? 4096 : 0 } };
}

test.each(PROVIDERS)('an able model passes every check on %s, which refuses no request', async (name) => {
  const findings = await findingsFor(name, able);
  expect(provider.refusals()).toEqual([]);
  expect(
    findings.filter(({ status }) => status === 'ok').map(({ subject }) => subject.split(', ')[1]),
  ).toEqual(['tools', 'structured output', 'prompt caching']);
  expect(provider.requests.at(-1).tokens).toBeGreaterThan(4096);
});

test('a model that only chats fails tools and structured output, and is warned of for its cache', async () => {
  expect(await findingsFor('openai-chat', ['Gladly!'])).toMatchObject([
    { status: 'failed', detail: 'It called no tool. It said: Gladly!' },
    { status: 'failed', detail: expect.stringContaining('invalid_output') },
    { status: 'warning', detail: expect.stringContaining('no cached tokens') },
  ]);
});

test('a refused key is one failure after one request, and the key is not shown', async () => {
  const findings = await findingsFor('anthropic', [{ status: 401, message: 'Bad key key-for-anthropic' }]);
  expect(findings).toMatchObject([{ status: 'failed', detail: expect.stringContaining('model_auth') }]);
  expect(findings[0].detail).not.toContain('key-for-anthropic');
  expect(provider.requests).toHaveLength(1);
});

test('each model of a config is tried once', () => {
  const agent = (id) => defineAgent({ id, instructions: '' });
  const registry = resolveConfig({
    model: 'a/main',
    fallbackModel: 'a/spare',
    models: { quick: 'a/quick', same: 'a/main' },
    agents: [agent('plain'), bindAgent(agent('bound'), 'a/own', { fallbackModel: 'a/spare' })],
  });
  expect(Object.fromEntries(modelsOf(registry) as any)).toEqual({
    'a/main': 'default',
    'a/spare': 'fallback',
    'a/quick': 'models.quick',
    'a/own': 'bound',
  });
});
