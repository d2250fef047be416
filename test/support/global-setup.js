import { importSource, transpile } from '../../scripts/transpile.js';

export default async function globalSetup() {
  transpile();
  if (process.env.PERDURE_TEST_TEMPORAL_ADDRESS) return;
  const { startTemporal } = await importSource('test/support/temporal.ts');
  globalThis.temporal = await startTemporal();
  process.env.PERDURE_TEST_TEMPORAL_ADDRESS = globalThis.temporal.address;
}
