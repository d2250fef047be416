export { discoveryToolkit, type DiscoveryOptions } from '../activities/discovery/discovery-toolkit.js';
