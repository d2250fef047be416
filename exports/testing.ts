export { ModelError } from '../shared/models/model-call.js';
export { createEphemeralRuntime, type EphemeralRuntime } from '../workers/ephemeral/ephemeral-runtime.js';
export { scriptedModel } from '../workers/testing/scripted-model.js';
export type {
  Script,
  ScriptedModel,
  ScriptedReply,
  ScriptedRequest,
} from '../workers/testing/scripted-model.js';
