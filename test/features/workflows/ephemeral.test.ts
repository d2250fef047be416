import { expect, test } from '@jest/globals';
import { defineAgent, defineTool, runWorkflow } from 'perdure';
import { createEphemeralRuntime, scriptedModel } from 'perdure/testing';
import { z } from 'zod';

test('with no Temporal, runWorkflow says that nothing was started, also after a Step that acted', async () => {
  const ship = defineTool({
    name: 'ship',
    description: '',
    input: z.object({}),
    execution: 'durable',
    async run(_input, ctx) {
      await ctx.step('pack', () => 'packed');
      return runWorkflow(ctx, 'shipOrder', { taskQueue: 'shop' });
    },
  });
  const runtime = await createEphemeralRuntime({
    agents: [defineAgent({ id: 'a', instructions: '', tools: [ship] })],
    model: scriptedModel(({ results: [result] }) =>
      result ? `${result.output}` : { toolCalls: [{ name: 'ship', input: {} }] },
    ),
  });
  try {
    const { submissionId } = await runtime.submit('a', 'Ship it');
    const { settlement } = await runtime.wait(submissionId, 'settled', 'parked');
    expect(settlement.output).toMatch(/shipOrder was not started.*ephemeral runtime.*stand-in/);
  } finally {
    await runtime.close();
  }
});
