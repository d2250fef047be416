import { z } from 'zod';
import { checked } from '../schemas/checks.js';
import type { AnyTool } from './tool.js';
import { toolsOf, type Toolkit } from './toolkit.js';
import { memoized } from '../collections.js';

export const ToolList = z.array(
  z.looseObject({ kind: z.enum(['tool', 'toolkit']) }),
  'Expected a list of tools and toolkits',
);

const isPinned = (tool: AnyTool) => (tool as { pinned?: boolean }).pinned !== false;

// Cached, as a definition is checked once for each object. A tool that is unpinned already keeps its own `foundBy`.
const unpinFor = (foundBy: string | undefined) =>
  memoized((tool: AnyTool): AnyTool =>
    isPinned(tool) ? Object.freeze({ ...tool, pinned: false, foundBy }) : tool,
  );

function listOf<Tools extends AnyTool>(toolkit: Toolkit<Tools>): Toolkit<Tools>['tools'] {
  const { tools } = toolkit;
  if (typeof tools !== 'function') return toolsOf(toolkit, tools);
  return async (ctx) => toolsOf(toolkit, await tools(ctx));
}

/**
 * Joins `entries` into one toolkit whose tools are left out of the prompt until they are selected. `search` makes
 * the tool, also called `name`, that selects them. It is not given code-only tools, so they cannot be found.
 */
export function unpinned<Tools extends AnyTool>(
  name: string,
  entries: readonly (Tools | Toolkit<Tools>)[],
  search?: (tools: AnyTool[]) => AnyTool,
): Toolkit<Tools> {
  const unpin = unpinFor(search && name);
  const lists = entries.map((entry) => (entry.kind === 'toolkit' ? listOf(entry) : [entry]));
  const join = (all: (readonly Tools[])[]) =>
    [...(search ? [search(all.flat().filter(isPinned))] : []), ...all.flat().map(unpin)] as Tools[];
  const tools: Toolkit<Tools>['tools'] = lists.every((list) => typeof list !== 'function')
    ? join(lists)
    : async (ctx) =>
        join(await Promise.all(lists.map(async (list) => (typeof list === 'function' ? list(ctx) : list))));
  return Object.freeze({ kind: 'toolkit', name, tools });
}

/** Tools that only other tools can call. The model neither sees nor discovers them. */
export const codeOnly = <Tools extends AnyTool>(
  tools: readonly (Tools | Toolkit<Tools>)[],
): Toolkit<Tools> => {
  checked('codeOnly', ToolList, tools);
  return unpinned('code-only', tools);
};
