import { defineConfig, modelFromEnvironment } from 'perdure';
import { support } from './agent.js';
import { supportStandIn } from './stand-in.js';

export default defineConfig({ model: modelFromEnvironment() ?? supportStandIn, agents: [support] });
