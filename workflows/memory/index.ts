export { remember } from './remember-workflow.js';
