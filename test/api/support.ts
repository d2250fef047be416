import { defineAgent, defineTool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

export const THREE_MB = 3_000_000;

const dump = defineTool({
  name: 'dump',
  description: '',
  input: z.object({}),
  run: () => 'r'.repeat(THREE_MB),
});

export const model = scriptedModel(({ input, turn, tools, results }) =>
  tools.length > 0 && turn === 0
    ? { toolCalls: [{ name: 'dump' }] }
    : `${input.length} ${`${results[0]?.output}`.length}`,
);

export const config = {
  model,
  agents: [
    defineAgent({ id: 'text', instructions: '' }),
    defineAgent({
      id: 'order',
      instructions: '',
      input: z.object({ id: z.string(), lines: z.array(z.int()) }),
    }),
    defineAgent({ id: 'large', instructions: '', tools: [dump], policy: { maxResultBytes: 2 * THREE_MB } }),
  ],
};

/** A POST if there is a `body`, which is sent as it is if it is text or bytes. */
export async function send(url, body?, headers = {}) {
  const text = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const response = await fetch(url, { method: body === undefined ? 'GET' : 'POST', body: text, headers });
  return { status: response.status, headers: response.headers, body: (await response.json()) as any };
}
