import { defineConfig } from '../../../exports/index.js';
import { mcpToolkit } from '../../../exports/mcp.js';
import { agentWith, model } from './caller.js';

const { BANK_URL, TRIPS_URL } = process.env;

export default defineConfig({
  model,
  agents: [
    agentWith('banker', mcpToolkit({ name: 'bank', url: BANK_URL, oauth: true })),
    agentWith('traveller', mcpToolkit({ name: 'trips', url: TRIPS_URL })),
  ],
  oauth: { secret: 'a'.repeat(32), redirectUrl: 'http://localhost:3000/' },
});
