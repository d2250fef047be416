import { temporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, stepCountIs, tool } from 'ai';
import { z } from 'zod';

const { lookUp } = proxyActivities({ startToCloseTimeout: '1 minute' });

export async function plugin(turns) {
  const { text } = await generateText({
    model: temporalProvider.languageModel('mock'),
    prompt: `${turns}`,
    tools: {
      look_up: tool({ inputSchema: z.object({ left: z.number() }), execute: (input) => lookUp(input) }),
    },
    stopWhen: stepCountIs(turns + 1),
  });
  return text;
}
