import type { z } from 'zod';

export interface FrontDoorOptions {}

export const FRONT_DOOR_SHAPE = {} satisfies z.ZodRawShape;
