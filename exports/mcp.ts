export { mcpToolkit } from '../activities/mcp/toolkit.js';
export type { McpToolkitOptions } from '../shared/mcp/options.js';
