export { bytesIn } from './inline-data.js';
export { readModelOutput } from './model-output.js';
