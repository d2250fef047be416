// The agents that use what the puppets do not.
import {
  bindAgent,
  contextTools,
  defineAgent,
  defineBackgroundWorker,
  defineTool,
  GuardError,
  handBackTool,
  memoryTools,
  runWorkflow,
  ToolError,
} from 'perdure';
import { invoke } from 'perdure/broker';
import { defineBrowser } from 'perdure/browser';
import { discoveryToolkit } from 'perdure/discovery';
import { mcpToolkit } from 'perdure/mcp';
import { sandboxTools, unisolatedSandbox } from 'perdure/sandbox';
import { ModelError, scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { puppet } from '../crash/plan.js';
import puppets from '../crash/puppets.config.js';
import { tools } from '../crash/tools.js';
import { outside } from '../support/outside.js';
import { BANK } from './bank.js';

/** Long enough for the database to be stored first. */
export const LATER_MS = 25_000;
/** The longest duration. A stored wait must still be open when a later release is tested. */
const FOR_YEARS = '3650d';
export const USERS_QUEUE = 'shop';

const agent = (id, options = {} as any) => defineAgent({ id, instructions: 'Follow the plan.', ...options });
const tool = (name, options) =>
  defineTool({ name, description: name, input: z.object({}), ...options } as any);

const look: any = tools.find(({ name }) => name === 'look');
const helper: any = puppets.agents.find(({ id }: any) => id === 'helper');

const clerksTools = [
  look,
  handBackTool(),
  tool('count', { input: z.object({ to: z.int().default(3) }), execution: 'readonly', run: ({ to }) => to }),
  tool('decline', { run: () => Promise.reject(new ToolError('Not today')) }),
  tool('sign', { approval: { expiresIn: LATER_MS }, run: () => outside.effect('signed too late') }),
  tool('locate', { output: z.string(), expiresIn: FOR_YEARS }),
  tool('look_inside', {
    execution: 'durable',
    run: (_input, ctx) => invoke(ctx, 'look', look, { tag: ctx.threadId }).then(() => 'Looked.'),
  }),
  tool('deliver', {
    input: z.object({ how: z.string() }),
    execution: 'durable',
    run: ({ how }, ctx) =>
      runWorkflow(ctx, 'deliver', { taskQueue: USERS_QUEUE, args: [how], workflowId: ctx.threadId }),
  }),
  discoveryToolkit({ tools: [tool('weather', { execution: 'readonly', run: () => 'Rain.' })] }),
  defineBackgroundWorker({ name: 'worker', description: 'Hands over a plan.', agent: helper }),
];

function refuseRudeness(text) {
  if (text === 'Rude.') throw new GuardError('Be kind.');
  return text;
}

function browserTools(cdpUrl) {
  const browser = defineBrowser({ network: { mode: 'ExactHosts', hosts: ['shop.invalid'] }, cdpUrl });
  const sessionOf = (ctx) => browser.session(ctx, { scope: 'thread' });
  return [
    tool('open', { execution: 'idempotent', timeout: '2m', run: (_input, ctx) => sessionOf(ctx).open() }),
    tool('find_page', {
      execution: 'readonly',
      run: (_input, ctx) =>
        sessionOf(ctx)
          .reference()
          .then(() => 'Still open.'),
    }),
  ];
}

const forgetful = scriptedModel(({ system, messages, input }) => {
  if (!system.includes('Follow the plan.')) return 'They talked.';
  const hasRolledOver = JSON.stringify([system, messages]).includes('Half done');
  if (hasRolledOver || !input.includes('Start afresh.')) return 'Fine.';
  return { toolCalls: [{ name: 'new_context', input: { notes: 'Half done' } }] };
});

const broken = scriptedModel(() => {
  if (!outside.isReleased('retried')) throw new ModelError('bad_request', 'No such model');
  return 'Mended.';
});

/** Refuses once, if it is told to. Its id is its own, so that no other Run shares its back-off. */
const limited = scriptedModel(
  () => {
    if (!outside.isReleased('limit') || outside.count('refused') > 0) return 'At last.';
    outside.effect('refused');
    throw Object.assign(new ModelError('transient', 'Too many requests', LATER_MS), { outage: 'rate_limit' });
  },
  { modelId: 'limited' },
);

/** Streams the start of its reply, and the rest once the latch that the input names is released. */
const hesitant = {
  ...puppet,
  async doStream(options) {
    const latch = options.prompt.at(-1).content[0].text;
    const pause = new TransformStream({
      async transform(part, controller) {
        controller.enqueue(part);
        if (part.type === 'text-delta') await outside.until(latch, options.abortSignal);
      },
    });
    return { stream: (await puppet.doStream(options)).stream.pipeThrough(pause) };
  },
};

export function moreAgents({ facts, sandboxes, cdpUrl }) {
  const account = (name) => mcpToolkit({ name, url: `${BANK}/private`, oauth: { clientId: 'perdure' } });
  const summary = ({ items }) => ({ replace: { by: 'summary', keepFrom: items.length - 1 } });
  return [
    agent('clerk', {
      tools: clerksTools,
      guards: { input: refuseRudeness },
      policy: { tokenBudget: 1_000_000 },
    }),
    agent('librarian', { tools: [memoryTools(facts), contextTools], citations: true }),
    agent('coder', { tools: [sandboxTools(unisolatedSandbox({ directory: sandboxes }))] }),
    agent('surfer', { tools: browserTools(cdpUrl) }),
    agent('saver', { tools: [account('savings')] }),
    agent('borrower', { tools: [account('loans')] }),
    agent('visitor', {
      tools: [mcpToolkit({ name: 'bank', url: `${BANK}/public` })],
    }),
    bindAgent(agent('afresh', { tools: [contextTools] }), forgetful),
    bindAgent(
      agent('brief', { policy: { contextTokenLimit: 4000 }, compactor: { plan: summary } }),
      forgetful,
    ),
    bindAgent(agent('broken'), broken),
    bindAgent(agent('limited'), limited),
    bindAgent(agent('hesitant'), hesitant),
  ];
}
