export { invoke, type InvocationResult } from '../activities/broker/invoke.js';
export { codeOnly } from '../shared/tools/unpinned.js';
