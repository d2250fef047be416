export { contextTools } from '../../activities/context/context-tools.js';
export { reopenTool } from '../../activities/context/reopen-tool.js';
export { elementNumber, resultHandle } from '../../shared/citations/naming-arguments.js';
export { segments, type Segment } from '../../shared/citations/segments.js';
export { pruneThenSummarize, type CompactionPlan, type Compactor } from '../../shared/context/compactor.js';
export type { SettledCitation } from '../../shared/submissions/settlement.js';
export { defineReference, defineSource } from '../../shared/trace/element-types.js';
export { toolResult } from '../../shared/trace/tool-result.js';
