import type { z } from 'zod';

export interface WakeUpOptions {}

export const WAKE_UP_SHAPE = {} satisfies z.ZodRawShape;
