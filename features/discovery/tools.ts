import MiniSearch from 'minisearch';
import { z } from 'zod';
import { Name } from '../../shared/identity.js';
import type { ToolDeclaration } from '../../shared/models/model-call.js';
import { checked } from '../../shared/schemas/checks.js';
import { clip } from '../../shared/text.js';
import { defineTool, type AnyTool } from '../../shared/tools/tool.js';
import { selfContained, showingContext, type Toolkit } from '../../shared/tools/toolkit.js';
import { ToolList, unpinned } from '../../shared/tools/unpinned.js';
import { toolResult } from '../../shared/trace/tool-result.js';

const segmenter = new Intl.Segmenter('en', { granularity: 'word' });

/** `getOrder`, `get_order` and "Get Order" are the same words, and accents do not count. */
const words = (text: string): string[] =>
  [
    ...segmenter.segment(
      text
        .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
        .replace(/[_.]/g, ' ')
        .normalize('NFKD')
        .replace(/\p{M}/gu, ''),
    ),
  ]
    .filter(({ isWordLike }) => isWordLike)
    .map(({ segment }) => segment);

/** A long description is read this far: it bounds the cost of a search. */
const DESCRIPTION_READ = 1000;

/** The tools that match a query, best first. One that the query names outright comes before the rest. */
export function rankTools(tools: ToolDeclaration[], query: string): ToolDeclaration[] {
  const index = new MiniSearch({ fields: ['name', 'description'], tokenize: words });
  index.addAll(
    tools.map(({ name, description }, id) => ({
      id,
      name,
      description: description.slice(0, DESCRIPTION_READ),
    })),
  );
  const hits = index.search(query, {
    boost: { name: 2 },
    prefix: (term) => term.length > 2,
    fuzzy: (term) => (term.length > 4 ? 0.2 : false),
  });
  const named = new Set(query.split(/[^\w-]+/));
  return [
    ...new Set([
      ...tools.filter(({ name }) => named.has(name)),
      ...hits.map(({ id }) => tools[id as number]!),
    ]),
  ];
}

export interface DiscoveryOptions<Tools extends AnyTool> {
  /** The catalogue. Tools that the agent lists outside it are pinned. */
  tools: readonly (Tools | Toolkit<Tools>)[];
  /** The discovery tool's name. Default `find_tools`. */
  name?: string;
  /** What the catalogue is about, so that the model knows when to search it. */
  about?: string;
  /** How many tools one search selects. Default 8, at most 64. */
  maxSelected?: number;
}

const Options = z.strictObject({
  tools: ToolList,
  name: Name.default('find_tools'),
  about: z.string().default(''),
  maxSelected: z.int().min(1).max(64).default(8),
});

const Search = z.object({
  query: z.string().min(1).max(500).describe('What you need to do, in a few words'),
});

const DESCRIPTION_SHOWN = 300;

/** A catalogue of tools that stay out of the prompt until the model finds them with one readonly tool. */
export function discoveryToolkit<Tools extends AnyTool>(options: DiscoveryOptions<Tools>): Toolkit<Tools> {
  const { name, about, maxSelected } = checked('discoveryToolkit', Options, options);
  const discoveryTool = (catalogue: AnyTool[]) =>
    defineTool({
      name,
      description:
        `Search for more tools. Those found can be called from your next turn, in place of those found earlier. ${about}`.trim(),
      input: Search,
      execution: 'readonly',
      async run({ query }, ctx) {
        const visible = await ctx.host().tools();
        const declarations = catalogue.flatMap((tool) => visible.get(tool.name)?.declaration ?? []);
        const found = rankTools(declarations, query).slice(0, maxSelected);
        if (found.length === 0) return toolResult({ text: 'No tool matches. Try other words.' });
        return toolResult({
          text: found.map((tool) => `${tool.name}: ${clip(tool.description, DESCRIPTION_SHOWN)}`).join('\n'),
          events: [
            { type: 'tools_selected', base: 'event', actor: 'tool', tools: found.map((tool) => tool.name) },
          ],
        });
      },
    });
  return unpinned(name, options.tools, (catalogue) =>
    selfContained(showingContext(discoveryTool(catalogue))),
  );
}
