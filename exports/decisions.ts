export { decisionModel } from '../activities/decisions/decision-model.js';
export type {
  DecisionModel,
  DecisionModelOptions,
  Evaluation,
} from '../activities/decisions/decision-model.js';
export { classify, defineDecisions, estimate, rate } from '../shared/decisions/decision.js';
export type {
  Classification,
  Decision,
  DecisionDefinition,
  Estimate,
  Evidence,
  Rating,
} from '../shared/decisions/decision.js';
export { ModelError } from '../shared/models/model-call.js';
