import { bindAgent, defineConfig, modelFromEnvironment } from 'perdure';
import { orders } from './examples/orders/agent.js';
import { ordersStandIn } from './examples/orders/stand-in.js';
import { research } from './examples/research/agent.js';
import { researchStandIn, surveyStandIn } from './examples/research/stand-in.js';
import { survey } from './examples/research/survey.js';

// With no OPENAI_API_KEY or OPENAI_BASE_URL, each example runs on a script.
const model = modelFromEnvironment();

export default defineConfig({
  agents: [
    bindAgent(orders, model ?? ordersStandIn),
    bindAgent(research, model ?? researchStandIn),
    bindAgent(survey, model ?? surveyStandIn),
  ],
});
