import { defineAgent, defineSubagent, ToolError, toolResult } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { ModelError } from '../../../shared/models/model-call.js';
import { apiKeys, tool } from '../../api/auth/support.js';

/** Every reply costs 100. */
const usage = { promptTokens: 60, completionTokens: 10 };

/**
 * A shop whose input names the tools to call, one in each Turn. At the word `quota` its provider refuses, until
 * `hasCredit` is set.
 */
export function newShop() {
  const shop: any = { hasCredit: false, paid: [], instructionsFail: false };
  const model = scriptedModel(({ input, turn, tools }) => {
    const words = input.split(' ');
    if (words[turn] === 'quota' && !shop.hasCredit) throw new ModelError('quota', 'No credit');
    if (words[turn] === 'mumble' && !shop.hasCredit)
      return { text: 'Hm', finishReason: 'content_filter', usage };
    const name = words[turn];
    if (!tools.includes(name)) return { text: 'Done.', usage };
    return { toolCalls: [{ name, input: { input: 'pay ask' } }], usage };
  });
  const tools = [
    tool('pay', { run: (_input, { principal, threadId }) => shop.paid.push({ principal, threadId }) }),
    tool('look', { execution: 'readonly' }),
    tool('draft', {
      run: () => toolResult({ files: [{ name: 'a.txt', data: Buffer.from('a'), handBack: true }] }),
    }),
    tool('ask', { approval: true }),
    tool('claim', { approval: { blocking: false } }),
    tool('broken', { run: () => Promise.reject(new ToolError('Out of stock')) }),
    tool('drop', { run: () => Promise.reject(new Error('The line dropped')) }),
    tool('doubt', {
      onError: 'fail',
      timeout: 200,
      run: () => Promise.reject(new Error('The line dropped')),
    }),
  ];
  const helper = defineAgent({ id: 'helper', instructions: 'Help.', tools });
  function instructions() {
    if (shop.instructionsFail) throw new Error('The CRM is down');
    return 'Serve.';
  }
  const agents = [
    defineAgent({
      id: 'shop',
      instructions: 'Serve.',
      tools: [...tools, defineSubagent({ name: 'delegate', description: 'Hand over.', agent: helper })],
    }),
    defineAgent({ id: 'crm', instructions, tools }),
    defineAgent({ id: 'brief', instructions: '', tools, policy: { maxTurns: 2, onExhaustion: 'fail' } }),
    defineAgent({
      id: 'till',
      instructions: '',
      tools,
      output: z.string(),
      completionTool: { tool: 'pay', project: () => 1 as any },
    } as any),
    defineAgent({
      id: 'wire',
      instructions: '',
      tools,
      completionTool: { tool: 'doubt', project: () => 'Sent.' },
    } as any),
  ];
  const config = { model, agents, auth: { apiKeys }, prices: { scripted: { input: 1, output: 4 } } };
  return Object.assign(shop, { model, config });
}
