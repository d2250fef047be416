export { run } from './runs/run-workflow.js';
