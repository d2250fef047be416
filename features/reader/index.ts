export { connectTo } from './connect.js';
export { FetchSettings, guardedFetch, type Fetched, type FetchOptions } from './fetch.js';
export { MAX_URL_LENGTH, NetworkPolicy, pageUrl, withoutFragment, type Network } from './network.js';
