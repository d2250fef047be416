export { addUseOutsideRun } from './totals.js';
