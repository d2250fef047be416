import { proxyActivities, sleep } from '@temporalio/workflow';
import { proxyAgents } from 'perdure/workflow';
import type * as activities from './activities.js';
import type config from './temporal.config.js';

const { bookCourier, payBack, emailCustomer } = proxyActivities<typeof activities>({
  startToCloseTimeout: '1m',
});
const { runAgent } = proxyAgents<typeof config>({ taskQueue: 'returns-agents' });

/** A workflow that has an agent as one of its steps. */
export async function handleComplaint(orderId: string, complaint: string): Promise<'refunded' | 'declined'> {
  const { output } = await runAgent('returns', { orderId, complaint });
  await emailCustomer(output.reply);
  return output.decision;
}

/** A workflow that the agent's tool runs. It knows nothing of Perdure. */
export async function collectAndRefund(orderId: string): Promise<{ pickup: string }> {
  const pickup = await bookCourier(orderId);
  await sleep('3s', { summary: 'The parcel is on its way' });
  await payBack(orderId);
  return { pickup };
}
