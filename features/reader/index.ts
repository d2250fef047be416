export { connectTo } from './connect.js';
export { FetchSettings, guardedFetch, type Fetched, type FetchOptions } from './fetch.js';
export {
  describeHosts,
  MAX_URL_LENGTH,
  NetworkPolicy,
  pageUrl,
  withoutFragment,
  type Network,
} from './network.js';
export { contentAt, isHtmlType, textOf, type Content, type Extent } from './content.js';
export { Document, documentOf } from './document.js';
export { EXTRACTION_MS } from './extraction/extract.js';
export * from './reading.js';
