export { firing } from './features/firing.js';
export { remember } from './features/remember.js';
export { toolWorkflow } from './features/tool-workflow.js';
export { run } from './runs/run-workflow.js';
