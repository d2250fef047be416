export type { MemoryHandle } from './schemas.js';
export type { Memory } from './options.js';
export { memoryHandle } from './open-memory.js';
export { queryTermsOf, termsOf } from './terms.js';
