import { proxyActivities } from '@temporalio/workflow';

const { nothing } = proxyActivities({ startToCloseTimeout: '1 minute' });

export async function floor(turns) {
  for (let turn = 0; turn < turns; turn++) {
    await nothing();
    await nothing();
  }
}
