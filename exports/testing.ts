export { ModelError } from '../shared/models/model-call.js';
export { createEphemeralRuntime, type EphemeralRuntime } from '../workers/ephemeral/ephemeral-runtime.js';
export { scriptedModel } from '../workers/testing/scripted-model.js';
export type {
  Script,
  ScriptedModel,
  ScriptedReply,
  ScriptedRequest,
} from '../workers/testing/scripted-model.js';
export { judge } from '../features/decisions/judge.js';
export type { ExportSource } from '../workers/replay/recording/sources.js';
export { replay } from '../workers/replay/replay.js';
export { formatReplay } from '../workers/replay/report/format.js';
export type { ReplayOptions } from '../workers/replay/comparing/options.js';
export type {
  ReplayCheck,
  ReplayDifference,
  ReplayReport,
  ThreadReplay,
} from '../workers/replay/report/types.js';
