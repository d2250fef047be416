// Each model is tried by agents made for the purpose, through the same loop as any Run. No tool of the user's runs.
import { randomInt } from 'node:crypto';
import type { LanguageModel } from 'ai';
import { z } from 'zod';
import { defineAgent } from '../../shared/agents/agent.js';
import { modelIdOf } from '../../shared/agents/resolve-agent.js';
import type { Registry } from '../../shared/config/registry.js';
import { preview } from '../../shared/text.js';
import { defineTool } from '../../shared/tools/tool.js';
import type { Settlement } from '../../shared/trace/settlement.js';
import { createEphemeralRuntime } from '../../workers/ephemeral/ephemeral-runtime.js';
import { isScripted } from '../../workers/testing/scripted-model.js';
import { failed, ok, skipped, warning, type Finding, type Verdict } from './finding.js';

const policy = { maxTurns: 4, maxDuration: '2m', modelRetry: { maximumAttempts: 2 } } as const;

/** After these, another request would fail in the same way. */
const UNUSABLE = ['model_auth', 'model_quota', 'model_unavailable'];

/** Over 4,096 tokens, the most that a provider is known to need before it caches. */
const LONG_INSTRUCTIONS = [
  'Answer with the one word OK. Ignore this list.',
  ...Array.from(
    { length: 400 },
    (_, index) => `Shelf ${index} of the warehouse holds ${index * 7} boxes of paper.`,
  ),
].join('\n');
const CACHE_TRIES = 3;

/** Every model that a Run may ask, by where the config first names it. */
export function modelsOf(registry: Registry): Map<LanguageModel, string> {
  const named: [string, LanguageModel | undefined][] = [
    ['default', registry.model],
    ['fallback', registry.fallbackModel],
  ];
  for (const [name, model] of registry.models) named.push([`models.${name}`, model]);
  for (const { id, model, fallbackModel, compactor } of registry.agents.values())
    named.push([id, model], [`${id}'s fallback`, fallbackModel], [`${id}'s compactor`, compactor.model]);
  for (const { name, remembering } of registry.memories.values())
    named.push([`memory ${name}`, remembering.model]);
  const models = new Map<LanguageModel, string>();
  for (const [place, model] of named) if (model && !models.has(model)) models.set(model, place);
  return models;
}

function examiners(code: string) {
  const readCode = defineTool({
    name: 'read_code',
    description: 'Gives the code of a locker.',
    input: z.object({ locker: z.int() }),
    execution: 'readonly',
    run: ({ locker }) => (locker === 7 ? code : 'There is no such locker.'),
  });
  return [
    defineAgent({
      id: 'tools',
      instructions: 'Use the tool, and answer with the code.',
      tools: [readCode],
      policy,
    }),
    defineAgent({
      id: 'structure',
      instructions: 'Read the order.',
      output: z.object({ item: z.string(), count: z.int() }),
      policy,
    }),
    defineAgent({ id: 'caching', instructions: LONG_INSTRUCTIONS, policy }),
  ] as const;
}

const whyNot = ({ failure, outcome }: Settlement<unknown>) =>
  failed(failure ? `${failure.code}: ${failure.message}` : `The Run was ${outcome}`);

function judgeTools(run: Settlement<string>, code: string): Verdict {
  if (run.outcome !== 'completed') return whyNot(run);
  const answer = run.output ?? '';
  if (answer.includes(code)) return ok('It called a tool, and answered from the result');
  const fault = run.usage.toolCalls === 0 ? 'It called no tool' : "Its answer lacks the tool's result";
  return failed(`${fault}. It said: ${preview(answer, 100)}`);
}

function judgeStructure(run: Settlement<{ count: number }>): Verdict {
  if (run.outcome !== 'completed') return whyNot(run);
  if (run.output?.count !== 12)
    return failed(`It read 12 pencils as ${preview(JSON.stringify(run.output), 100)}`);
  if (run.usage.turns > 1) return warning(`Its answer fitted the schema only at try ${run.usage.turns}`);
  return ok('Its answer fitted the schema');
}

async function judgeCaching(ask: () => Promise<Settlement<string>>): Promise<Verdict> {
  for (let tries = 0; tries < CACHE_TRIES; tries++) {
    const run = await ask();
    // A model with a small context works all the same.
    if (run.outcome !== 'completed') return warning(`A long prompt failed. ${whyNot(run).detail}`);
    const { cachedTokens, promptTokens } = run.usage;
    if (cachedTokens > 0) return ok(`${cachedTokens} of ${promptTokens} prompt tokens came from its cache`);
  }
  return warning(`It reported no cached tokens for a long prompt sent ${CACHE_TRIES} times`);
}

export async function* checkModel(model: LanguageModel, place: string): AsyncGenerator<Finding> {
  const name = `Model ${modelIdOf(model)} (${place})`;
  if (isScripted(model)) {
    yield { subject: name, ...skipped('It is a scripted model, not a real one') };
    return;
  }
  const code = `${randomInt(100, 1000)}`;
  const runtime = await createEphemeralRuntime({ model, agents: examiners(code) });
  try {
    const first = await runtime.run('tools', 'What is the code of locker 7?');
    if (UNUSABLE.includes(first.failure?.code ?? '')) {
      yield { subject: name, ...whyNot(first) };
      return;
    }
    yield { subject: `${name}, tools`, ...judgeTools(first, code) };
    const order = await runtime.run('structure', 'Send me 12 pencils.');
    yield { subject: `${name}, structured output`, ...judgeStructure(order) };
    yield {
      subject: `${name}, prompt caching`,
      ...(await judgeCaching(() => runtime.run('caching', 'Hello'))),
    };
  } finally {
    await runtime.close();
  }
}
