export { defineBrowser, type Browser } from '../activities/browser/browser.js';
export { captureTools } from '../activities/browser/capture-tools.js';
export type { CrawlRecord } from '../activities/browser/crawl.js';
export type { BrowserPage } from '../activities/browser/page.js';
export { sessionTools } from '../activities/browser/session-tools.js';
export type { BrowserSession } from '../activities/browser/session.js';
export type { BrowserOptions } from '../activities/browser/options.js';
export { UncertainActionError } from '../shared/browser/results.js';
