export type { AgentResult } from '../workflows/features/agent-calls.js';
export { proxyAgents, runAgent, type RunAgentOptions } from '../workflows/features/run-agent.js';
