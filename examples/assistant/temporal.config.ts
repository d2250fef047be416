import { defineConfig, modelFromEnvironment } from 'perdure';
import { assistant, deploys, preferences } from './agent.js';
import { assistantStandIn } from './stand-in.js';

export default defineConfig({
  // With no OPENAI_API_KEY or OPENAI_BASE_URL, it runs on a script.
  model: modelFromEnvironment() ?? assistantStandIn,
  agents: [assistant],
  memories: [preferences],
  eventSources: [deploys],
});
