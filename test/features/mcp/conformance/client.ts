// Perdure as the suite's client: an agent calls the server's tools, and a person answers its Requests.
import { setTimeout as sleep } from 'node:timers/promises';
import { discoverOAuthServerInfo } from '@modelcontextprotocol/client';
import { defineAgent } from 'perdure';
import { mcpToolkit } from 'perdure/mcp';
import { scriptedModel } from 'perdure/testing';
import { startStack } from '../../../support/stack.js';

const SAMPLES = { string: 'text', number: 2, integer: 2, boolean: true };

const sampleOf = ({ properties = {}, required = [] }: any) =>
  Object.fromEntries(required.map((name) => [name, SAMPLES[properties[name]?.type] ?? 'text']));

/** Connects if it must, then makes the scenario's calls, or else calls each tool once. */
function modelFor({ toolCalls }, declared) {
  return scriptedModel(async ({ messages }: any) => {
    const offered = new Map<string, any>((await declared()).map((tool) => [tool.name, tool.inputSchema]));
    const turn = messages.filter(({ role }) => role === 'assistant').length;
    if (offered.has('connect_it'))
      return turn === 0 ? { toolCalls: [{ name: 'connect_it', input: {} }] } : 'Done';
    const made = messages.flatMap(({ content }) => content).filter((part) => part.type === 'tool-call');
    const calls =
      toolCalls?.map((each) => ({ name: `it_${each.name}`, input: each.arguments })) ??
      [...offered].map(([name, schema]) => ({
        name,
        input: name.endsWith('_echo') ? { schema: [...offered.values()][0] } : sampleOf(schema),
      }));
    const next = calls[made.filter(({ toolName }) => toolName !== 'connect_it').length];
    return next ? { toolCalls: [next] } : 'Done';
  });
}

async function oauthFor({ url, scenario, context }) {
  if (scenario === 'auth/basic-cimd')
    return { clientMetadataUrl: 'https://conformance-test.local/client-metadata.json' };
  if (scenario !== 'auth/pre-registration') return scenario.startsWith('auth/');
  const issuer = context.issuer ?? (await discoverOAuthServerInfo(url)).authorizationServerUrl;
  return { clientId: context.client_id, clientSecret: context.client_secret, issuer };
}

async function answer(client, { id, kind, url, expects }) {
  if (kind === 'unknown_outcome') return client.respond(id, { resolution: 'completed' });
  if (kind === 'clarification')
    return client.respond(id, { action: 'accept', content: sampleOf(expects.properties.content) });
  const cameBackTo = (await fetch(url, { redirect: 'manual' })).headers.get('location');
  return client.completeConsent(cameBackTo).catch(() => client.respond(id, { granted: false }));
}

/** Returns what the Run's calls gave. */
export async function playScenario(given) {
  const toolkit = mcpToolkit({ name: 'it', url: given.url, oauth: await oauthFor(given), timeout: '5m' });
  const agents = [defineAgent({ id: 'caller', instructions: 'Call.', tools: [toolkit] })];
  const oauth = { secret: 's'.repeat(32), redirectUrl: 'http://localhost:3000/' };
  const threadId = 'scenario';
  const declared = async () => (await events(threadId, 'configured')).at(-1).tools;
  const { client, events, stop } = await startStack(
    { model: modelFor(given.context, declared), agents, oauth },
    { runtime: 'ephemeral' },
  );
  try {
    const { submissionId } = await client.submit('caller', 'Go', { threadId });
    for (;;) {
      const { settlement } = await client.submission(submissionId);
      if (settlement?.failure) throw new Error(settlement.failure.message);
      if (settlement) return (await events(threadId, 'tool_output')).map(({ text, error }) => error ?? text);
      for (const request of (await client.requests({ threadId })).requests) await answer(client, request);
      await sleep(250);
    }
  } finally {
    await stop();
  }
}
