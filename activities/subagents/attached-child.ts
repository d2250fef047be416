import { withoutMarkers } from '../../shared/citations/crossing.js';
import { profileOf } from '../../shared/config/registry.js';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { toJson } from '../../shared/json.js';
import { DELEGATE, type CallState } from '../../shared/runs/call-state.js';
import type { CallVerdict } from '../../shared/runs/protocol.js';
import { idOf, type Delegation } from '../../shared/agents/delegation.js';
import { childIds } from '../../shared/subagents/parent-link.js';
import { identify, prepareAdmission, type Admission } from '../../shared/submissions/submission.js';
import { causedBy } from '../../store/messages/messages.js';
import { openChild } from '../../store/subagents/open-child.js';
import { admitInto } from '../../store/submissions/admit.js';
import { childEffects } from '../../store/tools/child-effects.js';
import { submissionIn, settlementOf, runIn } from '../../store/submissions/ledger.js';
import type { Attempt } from '../attempt/attempt.js';
import type { PreparedCall } from '../tools/prepare-call.js';
import { currentCall, recordResult } from '../tools/record-call.js';
import { childResult, childOf } from './child-result.js';
import { claimantsIn, handedInput } from './as-sender.js';
import { recordUse } from '../tools/record-use.js';
import { guardResult } from '../tools/guard-result.js';

async function admissionFor(
  { attempt, call, input }: PreparedCall,
  { agent, toInput }: Delegation,
): Promise<Admission> {
  const { tenant, principal } = attempt.context;
  const handed = toInput ? toJson(await toInput(input)) : await handedInput(attempt, call.id);
  const body = { agent: idOf(agent), input: handed };
  const request = identify(body, { tenant, principal, threadId: childIds(call.id).threadId });
  return prepareAdmission(attempt.registry, request);
}

/** One transaction records the intent, reserves the budget and admits the child, so a call has one child or none. */
export async function startChild(prepared: PreparedCall, delegation: Delegation): Promise<CallVerdict> {
  const { attempt, call } = prepared;
  const { submission, agent } = attempt;
  const { threadId, runId } = childIds(call.id);
  const refuse = (error: string, refused?: 'denied') =>
    recordResult(attempt, call, { error, refused }).then(() => ({}));
  let admission: Admission;
  try {
    admission = await admissionFor(prepared, delegation);
  } catch (error) {
    return refuse(`No child was started: ${messageOf(error)}`);
  }
  try {
    await attempt.commit('delegate', async (thread) => {
      const current = await currentCall(thread, attempt, call);
      if (!current || current.intent || (await submissionIn(thread, submission.id)).abortedBy !== null)
        return;
      const claimants = await claimantsIn(attempt, (await runIn(thread, submission.id))?.calls ?? []);
      const { child } = await openChild(thread, attempt.registry, {
        threadId,
        sender: { agent, submission, call },
        delegation,
        claimants,
      });
      const args = { threadId, submissionId: runId, agent: admission.agentId, lifetime: 'attached' };
      await thread.append(`${call.id}/child`, {
        type: 'effect_intent',
        ...attempt.siteOf(call),
        kind: DELEGATE,
        args,
      });
      // Delegation does not count toward `maxHops`.
      const { treeId, hops } = await causedBy(thread, submission);
      const lineage = { treeId, hops: hops - 1 };
      const sender = { threadId: submission.threadId, agent: agent.id, submissionId: submission.id };
      const from = { kind: 'delegation' as const, ...sender, hops: lineage.hops };
      await admitInto(child, { ...admission, from }, { id: runId, lineage });
    });
  } catch (error) {
    if (!(error instanceof PerdureError) || error.code !== 'conflict') throw error;
    return refuse(error.message, 'denied');
  }
  await attempt.refresh();
  const started = attempt.callWith(call.id);
  return started?.intent && !started.result ? joinChild(attempt, started) : {};
}

/** Records a settled child's outcome as its call's result. For any other, has its workflow started if it is not. */
export async function joinChild(attempt: Attempt, call: CallState): Promise<CallVerdict> {
  const child = await childOf(attempt, call);
  const settlement = settlementOf(child);
  if (!settlement)
    return {
      child: {
        runId: child.id,
        threadId: child.threadId,
        agentId: child.agentId,
        summary: child.summary,
        ...profileOf(attempt.registry, child.agentId),
      },
    };
  await recordUse(attempt, call.id, await attempt.runtime.hooks.recalledBy(attempt, child.threadId));
  const result = await guardResult({ attempt, call }, await childResult(attempt, call, child, settlement));
  const treeUsage = settlement.treeUsage ?? settlement.usage;
  // Told only that the child failed, the parent would have all of its work done again.
  const effects = result.error ? await childEffects(attempt.db, child) : [];
  const error = result.error && [result.error, ...effects.map(withoutMarkers)].join('\n');
  await recordResult(attempt, call, { ...result, error, treeUsage }, effects.length > 0);
  return {};
}
