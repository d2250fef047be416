import type { ToolContext } from '../../shared/tools/tool.js';
import { attemptOf } from '../attempt/attempt.js';

/**
 * Whether a call's text is better given as Sources: a model that cites will read it. Code that invokes the tool reads
 * its text.
 */
export function mayCite(ctx: ToolContext): boolean {
  const attempt = attemptOf(ctx);
  const isInner = attempt.callWith(ctx.callId)?.caller !== undefined;
  return attempt.run?.setup?.citations === true && !isInner;
}
