import { z } from 'zod';
import { estimatePrompt } from '../../shared/context/estimate.js';
import { historySearch, SEARCH_HISTORY } from '../../shared/context/search-history.js';
import { defineTool, type Tool, ToolError } from '../../shared/tools/tool.js';
import { defineToolkit, selfContained, showingContext, type Toolkit } from '../../shared/tools/toolkit.js';
import { toolResult } from '../../shared/trace/tool-result.js';
import { readEvents } from '../../store/log/thread-log.js';
import { attemptOf } from '../attempt/attempt.js';
import { readConversation } from './compact.js';
import { elementNumber, resultHandle } from '../../shared/citations/naming-arguments.js';
import type { Policy } from '../../shared/policy/policy.js';

const MAX_NOTES = 8_000;
const MAX_MATCHES = 8;
const EVENTS_PER_READ = 500;

const newContext = defineTool({
  name: 'new_context',
  description:
    'Start a fresh context window. The instructions, the request and your notes stay; every other message ' +
    'is removed from view. Numbers and handles stay valid.',
  input: z.object({
    notes: z.string().max(MAX_NOTES).describe('What is done, what you found, and what to do next.'),
  }),
  execution: 'readonly',
  run: () =>
    toolResult({
      data: 'A fresh context window has started.',
      subtype: { type: 'rollover_asked', fields: {} },
    }),
});

const contextCapacity = defineTool({
  name: 'context_capacity',
  description: 'Estimate how many tokens of your context window are used, and how many are left.',
  input: z.object({}),
  execution: 'readonly',
  async run(_input, ctx) {
    const attempt = attemptOf(ctx);
    const { compactor, policy } = attempt.agent;
    const conversation = await readConversation(attempt);
    const used = estimatePrompt({
      conversation,
      setup: attempt.run!.setup!,
      estimator: compactor.estimateTokens,
    });
    const limit = policy.contextTokenLimit ?? null;
    return { used, limit, left: limit === null ? null : Math.max(0, limit - used) };
  },
});

const searchHistory = defineTool({
  name: SEARCH_HISTORY,
  description:
    'Search this conversation, including what was removed from view. Gives excerpts that hold every word, ' +
    'newest first.',
  input: z.object({ query: z.string().trim().min(1).max(200) }),
  execution: 'readonly',
  async run({ query }, ctx) {
    const { thread, db, submission, run } = attemptOf(ctx);
    const excerptsOf = historySearch(query, thread.conversation);
    const excerpts = new Set<string>();
    for (
      let through = run!.reply!.offset - 1;
      through > 0 && excerpts.size < MAX_MATCHES;
      through -= EVENTS_PER_READ
    ) {
      ctx.signal.throwIfAborted();
      const events = await readEvents(db, submission, {
        after: through - EVENTS_PER_READ,
        through,
      });
      const earlier = events.filter(({ origin }) => origin !== SEARCH_HISTORY).reverse();
      for (const excerpt of earlier.flatMap(excerptsOf)) excerpts.add(excerpt);
    }
    return [...excerpts].slice(0, MAX_MATCHES).join('\n') || 'Nothing holds all of those words.';
  },
});

const MAX_REOPENED = 20;

/** Even at a token for each character, a page leaves half of the context free. */
const pageCharacters = ({ maxResultBytes, contextTokenLimit = Infinity }: Policy) =>
  Math.ceil(Math.min(maxResultBytes, contextTokenLimit) / 2);

const reopen = defineTool({
  name: 'reopen',
  description:
    'Show numbered items or earlier results again, in full, after they were shortened or removed. Long content comes in pages.',
  input: z.object({
    items: z.array(elementNumber.orAttachment()).max(MAX_REOPENED).nullish(),
    results: z.array(resultHandle()).max(MAX_REOPENED).nullish(),
    page: z.int().positive().nullish().describe('From 1.'),
  }),
  execution: 'readonly',
  run({ items, results, page }, ctx) {
    const [reopenedElements, reopenedResults] = [[...new Set(items)], [...new Set(results)]];
    const named = [...reopenedElements, ...reopenedResults];
    if (named.length === 0 || named.includes(null))
      throw new ToolError(
        'Name at least one item or result, and only by numbers and handles that you were shown.',
      );
    const fields = {
      reopenedElements,
      reopenedResults,
      page: page ?? 1,
      pageCharacters: pageCharacters(attemptOf(ctx).policy),
    };
    return toolResult({ subtype: { type: 'reopened', fields } });
  },
});

/** `reopen`: shows shortened or removed content again. Its output records ids, and prompts read the rest from the log. */
export const reopenTool = selfContained(showingContext(reopen));

/** Lets the model manage its own context: `new_context`, `context_capacity`, `search_history` and `reopen`. */
export const contextTools: Toolkit<Tool> = defineToolkit({
  name: 'context',
  tools: [
    selfContained(showingContext(newContext)),
    selfContained(contextCapacity),
    selfContained(showingContext(searchHistory)),
    reopenTool,
  ],
});
