import { TestWorkflowEnvironment } from '@temporalio/testing';
import { LOOPBACK, SERVER_SETTINGS } from '../../workers/dev-server/settings.js';
import { findTemporalCli } from '../../workers/dev-server/temporal-cli.js';

/** The in-memory server that a test run shares. A test that restarts Temporal uses `startDevServer`. */
export async function startTemporal() {
  const path = await findTemporalCli({ onProgress: console.error });
  return TestWorkflowEnvironment.createLocal({
    server: {
      executable: { type: 'existing-path', path },
      ip: LOOPBACK,
      startupTimeout: '60s',
      log: { format: 'text', level: 'never' },
      extraArgs: SERVER_SETTINGS,
    },
  });
}
