export { run } from './runs/run-workflow.js';
export * from './memory/index.js';
export * from './schedules/index.js';
