export { importNote, importThread, isBlank } from './import-thread.js';
export { IMPORTED_ID, isImported } from './past-runs.js';
export { MAX_MESSAGES } from './schemas.js';
