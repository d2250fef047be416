import { defineConfig, modelFromEnvironment } from 'perdure';
import { refunds } from './agent.js';
import { refundsStandIn } from './stand-in.js';

export default defineConfig({ model: modelFromEnvironment() ?? refundsStandIn, agents: [refunds] });
