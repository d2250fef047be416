import type { z } from 'zod';

export interface TelemetryOptions {}

export const TELEMETRY_SHAPE = {} satisfies z.ZodRawShape;
