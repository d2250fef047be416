// A program for revision 2026-07-28 alone, whose one tool asks a question first.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const params = { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } };

function confirm({ mcpReq: { inputResponses } }) {
  if (inputResponses) return { content: [{ type: 'text', text: inputResponses.sure.action }] };
  return { resultType: 'input_required', inputRequests: { sure: { method: 'elicitation/create', params } } };
}

function newServer() {
  const server = new McpServer({ name: 'asking', version: '1' });
  server.registerTool('confirm', {}, confirm);
  return server;
}

serveStdio(newServer, { legacy: 'reject' });
