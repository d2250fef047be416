import { z } from 'zod';
import { checked } from '../../shared/schemas/checks.js';
import { parseInput } from '../../shared/errors.js';
import { Key } from '../../shared/identity.js';
import { ResolvedSource, type EventSource } from './config.js';
import { Filter } from './filter.js';
import { Note, type SubscriptionBody } from './subscription.js';
import { defineTool, refusalsAsToolErrors, type ToolContext } from '../../shared/tools/tool.js';
import { defineToolkit, type Toolkit } from '../../shared/tools/toolkit.js';
import { draftSubscription, insertSubscription, removeSubscription } from './manage.js';
import { selectionOf, type SubscriptionRow } from './tables.js';
import { checkOpen, creatorOf, findOwn, listOwn, REPEATABLE } from '../wake-ups/index.js';
import { asSender } from '../../activities/subagents/as-sender.js';

export interface SubscriptionToolOptions {
  /** What the agent may listen to. Each must be in the config's `eventSources` too. */
  sources: readonly EventSource[];
  /** Lets it subscribe to every matching event. Default: to the next one only. */
  continuous?: boolean;
  /** Subscriptions that one Thread may have open. Default 10. */
  maxOpen?: number;
}

const Options = z.strictObject({
  sources: z.array(ResolvedSource).min(1, 'List at least one source'),
  continuous: z.boolean().default(false),
  maxOpen: z.int().min(1).default(10),
});

const Value = z.union([z.string(), z.number(), z.boolean(), z.null()]);
// A list, since several providers refuse an object with free keys.
const Conditions = z
  .array(z.object({ path: z.string().describe('Dotted, such as "issue.state"'), anyOf: z.array(Value) }))
  .refine((all) => new Set(all.map(({ path }) => path)).size === all.length, 'Name each path once')
  .nullish()
  .describe('Conditions that an event must all meet');

const shown = (row: SubscriptionRow) => ({
  id: row.id,
  source: row.source,
  partition: row.partition,
  ...selectionOf(row),
});

function subscribeTool(source: ResolvedSource, { continuous, maxOpen }: z.output<typeof Options>) {
  const always = z.object({
    note: Note.describe('What you will read with the event: say what to do then'),
    where: Conditions,
  });
  const optional = z.object({
    partition: Key,
    continuous: z.boolean().nullish().describe('To hear every such event'),
  });
  const input = always.extend({
    ...(source.partition && { partition: optional.shape.partition }),
    ...(continuous && { continuous: optional.shape.continuous }),
  }) as z.ZodType<z.infer<typeof always> & Partial<z.infer<typeof optional>>>;

  async function subscribe({ note, where, partition, continuous }: z.infer<typeof input>, ctx: ToolContext) {
    const filter = parseInput(
      Filter,
      Object.fromEntries((where ?? []).map(({ path, anyOf }) => [path, anyOf])),
      'where',
    );
    const body: SubscriptionBody = {
      source: source.name,
      partition,
      filter,
      mode: continuous ? 'continuous' : 'once',
      note,
      agent: ctx.agentId,
      threadId: ctx.threadId,
    };
    const row = await draftSubscription(ctx.host().backend, body, creatorOf(ctx));
    return asSender(ctx, 'create_subscription', async (thread) => {
      const stored = await insertSubscription(thread, row);
      await checkOpen(thread, 'subscriptions', maxOpen);
      return shown(stored);
    });
  }

  return defineTool({
    ...REPEATABLE,
    name: `subscribe_to_${source.name}`,
    description: [
      `Be woken in this conversation by the next matching event from "${source.name}". End your turn afterward; do not wait.`,
      ...(source.description ? [source.description] : []),
      `Its events have this JSON Schema: ${JSON.stringify({ ...source.eventSchema, $schema: undefined })}`,
    ].join('\n'),
    input,
    run: (given, ctx) => subscribe(given, ctx).catch(refusalsAsToolErrors),
  });
}

/** Lets an agent subscribe its own Thread to events. */
export function subscriptionTools(options: SubscriptionToolOptions): Toolkit {
  const settings = checked('subscriptionTools', Options, options);
  return defineToolkit({
    name: 'subscriptions',
    tools: [
      ...settings.sources.map((source) => subscribeTool(source, settings)),
      defineTool({
        name: 'list_subscriptions',
        description: 'List the events that you are subscribed to.',
        input: z.object({}),
        execution: 'readonly',
        run: async (_input, ctx) => (await listOwn('subscriptions', ctx)).map(shown),
      }),
      defineTool({
        ...REPEATABLE,
        name: 'unsubscribe',
        description: 'Cancel a subscription of yours.',
        input: z.object({ id: Key }),
        run: ({ id }, ctx) =>
          asSender(ctx, 'delete_subscription', async (thread) => {
            const row = await findOwn(thread.db, 'subscriptions', ctx, id);
            if (row) await removeSubscription(thread, row);
            return row ? 'Cancelled' : 'You have no subscription with this id';
          }),
      }),
    ],
  });
}
