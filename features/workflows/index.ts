export { mayHaveCallers } from './callers.js';
