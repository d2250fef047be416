import type { OutputPart } from '../../shared/guards/guards.js';
import { judge, type Ruling } from '../../shared/guards/judge.js';
import type { Attempt } from './attempt.js';

/** Undefined for an agent with no output guard. */
export async function askOutputGuard(
  attempt: Attempt,
  value: unknown,
  part: OutputPart,
): Promise<Ruling<unknown> | undefined> {
  const guard = attempt.agent.guards.output;
  if (!guard) return undefined;
  const ruling = await judge(guard, attempt.context, (check) => check.value(value, part));
  if (ruling.guard.decision === 'failed') attempt.warn('The output guard failed', ruling.guard.reason);
  return ruling;
}
