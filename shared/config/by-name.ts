import { z } from 'zod';

/** A config's list, as a map by name. */
export const byName = <Item extends { name: string }>(item: z.ZodType<Item>) =>
  z
    .array(item)
    .default([])
    .transform((items, ctx): ReadonlyMap<string, Item> => {
      const named = new Map<string, Item>();
      for (const each of items) {
        if (named.has(each.name)) ctx.addIssue(`Two are named "${each.name}"`);
        named.set(each.name, each);
      }
      return named;
    });
