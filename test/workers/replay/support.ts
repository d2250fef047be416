import { defineAgent, defineTool } from 'perdure';
import { replay, scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { startStack } from '../../support/stack.js';

export { calls, doing, plan } from '../../crash/plan.js';

const MARK = 'Plan: ';

/** Follows the latest plan in the conversation, after `change` has rewritten its replies. Then it says "Done." */
export const follower = (change = (replies) => replies) =>
  scriptedModel(({ messages }) => {
    const at = messages.findLastIndex(({ role, text }) => role === 'user' && text.includes(MARK));
    if (at < 0) return 'No plan.';
    const { text } = messages[at];
    const replies = change(JSON.parse(text.slice(text.indexOf(MARK) + MARK.length)));
    return replies[messages.slice(at).filter(({ role }) => role === 'assistant').length] ?? 'Done.';
  });

/** A model that gives these replies to every input. */
export const replying = (...replies) => follower(() => replies);

/** A shop whose handlers and hooks note each call in `ran`. */
export function shop() {
  const ran: string[] = [];
  const noted =
    (name, result?) =>
    (...args) => {
      ran.push(name);
      return typeof result === 'function' ? result(...args) : result;
    };
  const tool = (name, options = {} as any) =>
    defineTool({
      name,
      description: name,
      input: z.looseObject({}),
      ...options,
      run: noted(name, options.run ?? `${name} done`),
    } as any);
  const look = tool('look', {
    execution: 'readonly',
    run: () => `paid ${ran.filter((name) => name === 'pay').length}`,
  });
  const tools = [look, tool('pay'), tool('mail')];
  const config = (agent = {} as any, rest = {} as any) => ({
    model: follower(),
    agents: [defineAgent({ id: 'shop', instructions: 'Follow the plan.', tools, ...agent })],
    ...rest,
  });
  return { ran, noted, tool, tools, config };
}

export const sourceOf = (text, name = 'case') => ({ name, read: () => text });

/** Plays the Thread `t` on a real runtime, and exports it. `play` is a list of inputs, or a function of the stack. */
export async function record(config, play) {
  const stack = await startStack(config, { runtime: 'ephemeral' });
  const submit = (input, how?) => stack.client.submit('shop', input, { threadId: 't', ...how });
  const say = async (input, how?) => stack.settled(await submit(input, how));
  const answer = async (payload) =>
    stack.client.respond((await stack.untilRequests({ threadId: 't' }))[0].id, payload);
  try {
    let threadId;
    if (Array.isArray(play)) for (const input of play) await say(input);
    else threadId = await play({ ...stack, submit, say, answer });
    return await (await stack.client.exportThread(typeof threadId === 'string' ? threadId : 't')).text();
  } finally {
    await stack.stop();
  }
}

export const replayOne = async (config, exported, options = {}) =>
  (await replay(config, [sourceOf(exported)], options)).threads[0];

/** What is wrong with recorded replies, and with the config's own model. Both are null for a faithful replay. */
export async function problemsIn(config, exported) {
  const problems = {};
  for (const model of ['recorded', 'live']) {
    const { difference, reason } = await replayOne(config, exported, { model, strict: true });
    problems[model] = (difference ?? reason)?.message ?? null;
  }
  return problems;
}

export const NONE = { recorded: null, live: null };
