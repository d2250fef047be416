import type { z } from 'zod';

export interface ToolkitOptions {}

export const TOOLKIT_SHAPE = {} satisfies z.ZodRawShape;
