import { z } from 'zod';
import { ResolvedMemory, type Memory } from '../memory/memory.js';
import { ResolvedProcessor, type Processor } from '../processors/processor.js';

export interface MemoryOptions {
  /** Every memory that a tool, a processor or the API uses. */
  memories?: readonly Memory[];
  processors?: readonly Processor[];
}

const byName = <Item extends { name: string }>(item: z.ZodType<Item>) =>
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

export const MEMORY_SHAPE = {
  memories: byName(ResolvedMemory),
  processors: byName(ResolvedProcessor),
} satisfies z.ZodRawShape;
