export { fileTools } from '../features/reader/file-tools.js';
export { urlTools, type UrlToolsOptions } from '../features/reader/url-tools.js';
