import type { RecordedTool } from '../../../activities/host.js';
import type { ThreadEvent } from '../../../shared/trace/events.js';

/** The tools that the model was offered at this offset of the recording. Only a call shows a tool's execution class. */
export function toolsOfferedAt(events: ThreadEvent[], offset: number): RecordedTool[] {
  const setup = events
    .filter((event) => event.type === 'configured')
    .findLast((event) => event.offset < offset);
  const contracts = new Map(
    events.flatMap((event) => (event.type === 'model_output' ? Object.entries(event.contracts) : [])),
  );
  return (setup?.tools ?? []).map((tool) => ({
    ...tool,
    isReadonly: contracts.get(tool.name)?.endsWith('readonly') === true,
  }));
}
