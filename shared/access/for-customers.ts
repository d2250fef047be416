// Takes what is for staff out of a record. Sight applies this for a customer, before the rules for all non-operators.
import type { DraftContent } from '../live/draft.js';
import type { Citation, Element, Marker } from '../trace/elements.js';
import { Input, ROOT, Withheld, builtIn, type ThreadEvent, type ToolCall } from '../trace/events.js';
import type { Settlement } from '../trace/settlement.js';
import { isForStaff, isStaffStream, withoutToolNames, type Addressed } from '../audience.js';

const shown = <Item extends Addressed>(items: Item[]): Item[] => items.filter((item) => !isForStaff(item));

const markers = (all: Marker[]): Marker[] =>
  all.map((marker) => ({ ...marker, cited: shown(marker.cited) })).filter(({ cited }) => cited.length > 0);

export const customerSettlement = (whole: Settlement): Settlement => {
  const { files = [], ...rest } = whole;
  const theirs = shown(files);
  return {
    ...rest,
    ...(whole.citations && { citations: shown(whole.citations) }),
    ...(theirs.length > 0 && { files: theirs }),
  };
};

/** A Draft without the text that waits for its agent's output guard or schema. */
export const withoutHeldText = (whole: DraftContent): DraftContent =>
  whole.textAudience ? { ...whole, text: '', citations: [] } : whole;

export function customerDraft(whole: DraftContent): DraftContent {
  const { reasoning, text, citations } = withoutHeldText(whole);
  return { reasoning: whole.reasoningAudience ? '' : reasoning, text, citations: shown(citations) };
}

/** Only its place is left. An input still marks where its Run begins, so that the reply to it can be shown. */
function placeholder(whole: ThreadEvent): ThreadEvent {
  const { seq, offset, ts, version, runId } = whole;
  const stream = withoutToolNames(whole.stream);
  const place = { stream, seq, offset, ts, version, runId, actor: 'system' };
  const event = builtIn(whole);
  if (event.type !== 'input' || stream !== ROOT)
    return Withheld.parse({ type: Withheld.shape.type.value, ...place }) as unknown as ThreadEvent;
  const { submissionId } = event;
  return Input.parse({ type: 'input', ...place, payload: null, submissionId }) as ThreadEvent;
}

/** A Subagent's result may carry Sources that one of its own staff tools found. */
function withoutStaffSources<Holder extends { elements: Element[]; citations?: Citation[] }>(holder: Holder) {
  const hidden = new Set<string | null>(holder.elements.filter(isForStaff).map(({ id }) => id));
  if (hidden.size === 0) return holder;
  const kept = (citations: Citation[]) => citations.filter(({ source }) => !hidden.has(source));
  const { cut } = holder as { cut?: { citations: Citation[] } };
  return {
    ...holder,
    elements: shown(holder.elements),
    ...(holder.citations && { citations: kept(holder.citations) }),
    ...(cut && { cut: { ...cut, citations: kept(cut.citations) } }),
  };
}

const withoutHeldArguments = (call: ToolCall): ToolCall =>
  call.argumentsAudience ? { ...call, arguments: {}, translated: [], malformed: undefined } : call;

export function customerEvent(whole: ThreadEvent): ThreadEvent {
  if (isForStaff(whole) || isStaffStream(whole.stream)) return placeholder(whole);
  if (whole.type === 'model_output')
    return {
      ...whole,
      toolCalls: shown(whole.toolCalls).map(withoutHeldArguments),
      markers: markers(whole.markers),
      reasoning: whole.reasoningAudience ? null : whole.reasoning,
    };
  if ('keptFromStream' in whole && !('base' in whole))
    return { ...whole, keptFromStream: withoutToolNames(whole.keptFromStream) };
  if ('settlement' in whole && whole.settlement)
    return { ...whole, settlement: customerSettlement(whole.settlement) };
  return 'elements' in whole && Array.isArray(whole.elements) ? withoutStaffSources(whole) : whole;
}
