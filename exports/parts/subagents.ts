export { defineWorker, type BackgroundWorker } from '../../activities/subagents/background-worker.js';
export { definePeer } from '../../activities/subagents/peer.js';
export type { WorkerReport } from '../../shared/subagents/delegation.js';
export { defineSubagent, type SubagentResult } from '../../shared/subagents/subagent.js';
export type { ChildView, MessageView, WorkerView } from '../../shared/subagents/views.js';
