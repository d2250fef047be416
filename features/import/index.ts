export { importNote, importThread } from './import-thread.js';
export { IMPORTED_ID, isImported } from './past-runs.js';
export { MAX_MESSAGES } from './schemas.js';
