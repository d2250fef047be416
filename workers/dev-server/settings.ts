export const LOOPBACK = '127.0.0.1';

/**
 * Flags for `temporal server start-dev`. Left at its defaults, the server reads its task queue 20 times a
 * second, which adds that wait to every activity. WAL with full sync keeps each commit durable at one fsync.
 */
export const SERVER_SETTINGS = [
  '--dynamic-config-value=history.transferProcessorMaxPollRPS=10000',
  '--dynamic-config-value=system.enableActivityEagerExecution=true',
  '--dynamic-config-value=matching.enableFairness=true', // Or tenants' fairness keys are ignored.
  '--sqlite-pragma=journal_mode=WAL',
  '--sqlite-pragma=synchronous=FULL',
];
