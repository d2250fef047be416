import { defineAgent, defineConfig, defineSubagent } from '../../../exports/index.js';
import { urlTools } from '../../../exports/reader.js';
import { scriptedModel } from '../../../exports/testing.js';
import { reachOnly } from './support.js';

const network = { mode: 'ExactHosts', hosts: ['docs.test'] } as const;
const tools = [urlTools({ network, ...reachOnly(Number(process.env.SITE_PORT)) })];

/** A researcher's input is `{url, query, fact}`. It cites the first passage that holds the fact. */
function research({ input, results }) {
  const { fact, ...reading } = JSON.parse(input);
  if (results.length === 0) return { toolCalls: [{ name: 'url_read', input: reading }] };
  const { output } = results[0];
  const passage = output
    .split(/^(?=\[\d+\])/m)
    .find((text) => text.replace(/\s*\n>\s*/g, ' ').includes(fact));
  return passage ? `Found ${/^\[\d+\]/.exec(passage)}.` : `Not found in: ${output}`;
}

/** The lead's input is a list of such inputs. It asks them all at once, and repeats the answers. */
function lead({ input, results }) {
  if (results.length > 0) return results.map(({ output }) => output.split('\n').at(-1)).join(' ');
  return {
    toolCalls: JSON.parse(input).map((task) => ({ name: 'ask', input: { input: JSON.stringify(task) } })),
  };
}

const researcher = defineAgent({ id: 'researcher', instructions: 'Read.', tools, citations: true });
const ask = defineSubagent({ name: 'ask', description: 'Ask.', agent: researcher, grants: ['url_read'] });

export default defineConfig({
  model: scriptedModel((request) => (request.tools.includes('ask') ? lead(request) : research(request))),
  agents: [researcher, defineAgent({ id: 'lead', instructions: 'Ask.', tools: [ask], citations: true })],
});
