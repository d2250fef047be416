import { z } from 'zod';
import { variable, type Environment } from '../../shared/environment.js';
import { checked } from '../../shared/schemas/checks.js';

export function metricsAddress(env: Environment): { port: number; host: string } | undefined {
  const given = variable(env, 'PERDURE_METRICS_PORT');
  if (given === undefined) return undefined;
  return {
    port: checked('PERDURE_METRICS_PORT', z.coerce.number().int().min(1).max(65_535), given),
    host: variable(env, 'PERDURE_METRICS_HOST') ?? '127.0.0.1',
  };
}
