import type { z } from 'zod';

export interface MemoryOptions {}

export const MEMORY_SHAPE = {} satisfies z.ZodRawShape;
