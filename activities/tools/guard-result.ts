import { isStaffStream } from '../../shared/audience.js';
import { reanchored } from '../../shared/citations/reanchor.js';
import { describeFile } from '../../shared/files/describe-file.js';
import { cleanName, kindOf, type FileRef } from '../../shared/files/file.js';
import { decodeText } from '../../shared/files/text-file.js';
import type { ResultPart } from '../../shared/guards/guards.js';
import { judge, type Checker, type Ruling } from '../../shared/guards/judge.js';
import { JsonRecord, toJson, type Json } from '../../shared/json.js';
import type { CallState } from '../../shared/runs/call-state.js';
import { Element } from '../../shared/trace/elements.js';
import { AnyEvent } from '../../shared/trace/events.js';
import type { GuardDecision } from '../../shared/trace/guard-decision.js';
import type { ResultDraft } from '../../store/tools/call-results.js';
import type { Attempt } from '../attempt/attempt.js';
import { guardHandedBack } from './guard-handed-back.js';

type Call = { attempt: Attempt; call: CallState };
type Check = Checker<ResultPart>;

/** Undefined for an agent with no result guard. The Run's end does not cut it short: an outcome must be recorded. */
async function rule<Value>(
  { attempt, call }: Call,
  work: (check: Check) => Promise<Value>,
): Promise<Ruling<Value> | undefined> {
  const guard = attempt.agent.guards.result;
  if (!guard) return undefined;
  const ruling = await judge(guard, { ...attempt.context, tool: call.name, callId: call.id }, work);
  if (ruling.guard.decision === 'failed') attempt.warn('The result guard failed', ruling.guard.reason);
  return ruling;
}

const why = ({ decision, reason }: GuardDecision) =>
  decision === 'blocked' ? `a guard blocked it: ${reason}` : 'a guard could not check it';

async function guardedFiles(check: Check, { files = [], contents }: ResultDraft) {
  const kept = { files: [] as FileRef[], contents: new Map<string, Buffer>() };
  for (const file of files) {
    const name = cleanName(await check.text(file.name, 'file')) ?? 'file';
    const bytes = contents?.get(file.id);
    const text = bytes && kindOf(file) === 'text' ? decodeText(bytes) : null;
    const guarded = text === null ? null : await check.text(text, 'file');
    const content = guarded === text ? bytes : Buffer.from(guarded ?? '');
    const shown = content && content !== bytes ? describeFile(content, name) : { ...file, name };
    kept.files.push({ ...shown, handBack: file.handBack });
    if (content) kept.contents.set(shown.id, content);
  }
  return kept;
}

async function guardedDraft(check: Check, draft: ResultDraft): Promise<ResultDraft> {
  const { data = null, text, error, citations = [], elements = [], events = [], subtype } = draft;
  const guarded = { ...draft };
  if (data !== null) guarded.data = await check.json(data, 'data');
  if (error) guarded.error = (await check.text(error, 'error')) || 'It failed.';
  if (text) {
    guarded.text = await check.text(text, 'text');
    guarded.citations = reanchored(text, guarded.text, citations);
  }
  if (elements.length > 0)
    guarded.elements = Element.array().parse(await check.json(toJson(elements), 'elements'));
  if (events.length > 0) {
    const checked = await check.json(toJson(events), 'events');
    AnyEvent.required({ base: true }).array().parse(checked);
    guarded.events = checked as unknown as typeof events;
  }
  if (subtype)
    guarded.subtype = { ...subtype, fields: JsonRecord.parse(await check.json(subtype.fields, 'events')) };
  return draft.files ? { ...guarded, ...(await guardedFiles(check, draft)) } : guarded;
}

/**
 * A call's result as its agent's guard lets it through. A guard changes only what is read: a call that succeeded still
 * has, so that the model does not make it again, and one that failed still has failed.
 */
async function throughResultGuard(of: Call, draft: ResultDraft): Promise<ResultDraft> {
  const ruling = await rule(of, (check) => guardedDraft(check, draft));
  if (!ruling) return draft;
  const { guard } = ruling;
  if (ruling.ok) return { ...ruling.value, guard };
  if (draft.error)
    return { error: `The call failed. Its error is withheld: ${why(guard)}`, fatal: draft.fatal, guard };
  return { text: `The call succeeded, so do not repeat it. Its result is withheld: ${why(guard)}`, guard };
}

/** A call's result after its agent's guards: `result`, and then `output` for the files that go to customers. */
export async function guardResult(of: Call, given: ResultDraft): Promise<ResultDraft> {
  const { attempt, call } = of;
  const draft = await throughResultGuard(of, given);
  const reachesCustomers = !call.caller && !isStaffStream(call.stream);
  if (!attempt.agent.guards.output || !reachesCustomers || !draft.files) return draft;
  const { files, contents, refusals } = await guardHandedBack(attempt, draft);
  const text = refusals.length > 0 ? [draft.text ?? [], refusals].flat().join('\n\n') : draft.text;
  return { ...draft, text, contents, files: files.length > 0 ? files : undefined };
}

/** The text of an error that is kept apart from a result: a failed try's, or the cause of an Unknown Outcome. */
export async function guardError(of: Call, error: string): Promise<{ error: string; guard?: GuardDecision }> {
  const ruling = await rule(of, (check) => check.text(error, 'error'));
  if (!ruling) return { error };
  const { guard } = ruling;
  return { error: ruling.ok ? ruling.value || 'It failed.' : `Its error is withheld: ${why(guard)}`, guard };
}

/** A Step's value or a report of progress. `withheld` says why there is none. */
export async function guardValue(
  of: Call,
  data: Json,
  part: 'step' | 'progress',
): Promise<{ data: Json; guard?: GuardDecision; withheld?: string }> {
  const ruling = data === null ? undefined : await rule(of, (check) => check.json(data, part));
  if (!ruling) return { data };
  const { guard } = ruling;
  return ruling.ok ? { data: ruling.value, guard } : { data: null, guard, withheld: why(guard) };
}
