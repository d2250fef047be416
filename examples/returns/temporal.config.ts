import { defineConfig, modelFromEnvironment } from 'perdure';
import { returns } from './agent.js';
import { returnsStandIn } from './stand-in.js';

export default defineConfig({
  model: modelFromEnvironment() ?? returnsStandIn,
  agents: [returns],
  temporal: { taskQueue: 'returns-agents' },
});
