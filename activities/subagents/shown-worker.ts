import { publicFailure } from '../../shared/access/sight.js';
import { asCitedText } from '../../shared/citations/crossing.js';
import { toJson } from '../../shared/json.js';
import type { WorkerView } from '../../shared/subagents/views.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import { toolResult } from '../../shared/trace/tool-result.js';
import { carry, citationsUnder } from '../citations/carry.js';
import { recordUse } from '../tools/record-use.js';
import { attemptOf } from '../attempt/attempt.js';
import { audienceOf } from '../../shared/audience.js';
import { originOf } from '../../shared/trace/origin.js';
import type { Element } from '../../shared/trace/elements.js';

export interface InspectedWorker extends WorkerView {
  /** The Sources that its answer cites, and their documents. Give them to `toolResult` with the `citations`. */
  elements?: Element[];
}

/** A worker as a handler gets it. The handler may hand it to its model, so the worker's numbers become Citations. */
export async function workerForHandler(ctx: ToolContext, worker: WorkerView): Promise<InspectedWorker> {
  const { settlement, workerId } = worker;
  if (settlement?.output === undefined) return worker;
  const attempt = attemptOf(ctx);
  const recalled = await attempt.runtime.hooks.recalledBy(attempt, workerId, settlement.output);
  await recordUse(attempt, ctx.callId, recalled);
  const {
    value: output,
    citations,
    elements,
  } = await carry(attempt.runtime, {
    value: settlement.output,
    citations: settlement.citations,
    isClean: settlement.citations !== undefined,
    from: { tenant: ctx.tenant, threadId: workerId },
  });
  const found = elements.length > 0 ? { ...worker, elements } : worker;
  // An answer with Citations has had its Markers cut already.
  if (settlement.citations) return found;
  if (citations.length === 0) return { ...worker, settlement: { ...settlement, output } };
  const sources = new Map<string | null, Element>(elements.map((element) => [element.id, element]));
  const cited = citations.map((citation) => {
    const source = sources.get(citation.source);
    return { ...citation, quote: source?.text ?? null, ...originOf(source), ...audienceOf(source) };
  });
  return { ...found, settlement: { ...settlement, output, citations: cited } };
}

/** A worker as a model reads it. Usage and the ids of Sources are not for the model. */
export async function shownWorker(ctx: ToolContext, { settlement, ...worker }: WorkerView) {
  if (!settlement) return worker;
  const { outcome, output, failure, exhausted } = settlement;
  const lastRun = { outcome, output, failure: failure && publicFailure(failure), exhausted };
  const attempt = attemptOf(ctx);
  await recordUse(
    attempt,
    ctx.callId,
    await attempt.runtime.hooks.recalledBy(attempt, worker.workerId, output ?? null),
  );
  const { value, citations, elements } = await carry(attempt.runtime, {
    value: toJson({ ...worker, lastRun }),
    from: { tenant: ctx.tenant, threadId: worker.workerId },
    ...citationsUnder('lastRun.output', settlement),
  });
  return citations.length === 0 ? value : toolResult({ ...asCitedText(value, citations), elements });
}
