import { bindAgent, defineAgent } from 'perdure';
import { scriptedModel } from 'perdure/testing';

/** An agent bound to its own script. `.model.requests` is what it was asked. */
export const scripted = (id, script, options = {}): any =>
  bindAgent(defineAgent({ id, instructions: `You are ${id}.`, ...options }), scriptedModel(script));

export const calls = (...list) => ({ toolCalls: list.map(([name, input = {}]) => ({ name, input })) });

/** Makes these calls, then answers with their results as JSON. */
export const callThenEcho =
  (...list) =>
  ({ turn, results }) =>
    turn === 0 ? calls(...list) : JSON.stringify(results.map(({ output }) => output));
