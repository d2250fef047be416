import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';

const { nothing } = proxyActivities({ startToCloseTimeout: '1 minute' });

const local = proxyLocalActivities({ startToCloseTimeout: '1 minute' });

export async function floor(turns, isLocal) {
  if (isLocal) return local.nothing();
  for (let turn = 0; turn < turns; turn++) {
    await nothing();
    await nothing();
  }
}
