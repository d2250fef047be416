import type { AnyTool } from './tool.js';
import type { Toolkit } from './toolkit.js';

// Cached, as a definition is checked once for each object.
const copies = new WeakMap<AnyTool, AnyTool>();

function unpin(tool: AnyTool): AnyTool {
  if (!copies.has(tool)) copies.set(tool, Object.freeze({ ...tool, pinned: false }));
  return copies.get(tool)!;
}

/** One toolkit of `entries`, none of them pinned, and of whatever `beside` makes for them. */
export function unpinned<Tools extends AnyTool>(
  name: string,
  entries: readonly (Tools | Toolkit<Tools>)[],
  beside: (tools: AnyTool[]) => AnyTool[] = () => [],
): Toolkit<Tools> {
  const lists = entries.map((entry) => (entry.kind === 'toolkit' ? entry.tools : [entry]));
  const join = (all: (readonly Tools[])[]) => [...beside(all.flat()), ...all.flat().map(unpin)] as Tools[];
  const tools: Toolkit<Tools>['tools'] = lists.every((list) => typeof list !== 'function')
    ? join(lists)
    : async (ctx) =>
        join(await Promise.all(lists.map(async (list) => (typeof list === 'function' ? list(ctx) : list))));
  return Object.freeze({ kind: 'toolkit', name, tools });
}

/** Tools that only other tools can call. The model neither sees nor discovers them. */
export const codeOnly = <Tools extends AnyTool>(tools: readonly (Tools | Toolkit<Tools>)[]): Toolkit<Tools> =>
  unpinned('code-only', tools);
