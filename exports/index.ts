export { modelFromEnvironment } from '../activities/models/environment-model.js';
export { createClient, type Client } from '../features/client.js';
export { bindAgent, completeWith, defineAgent, registerAgent } from '../shared/agents/agent.js';
export type { Agent, AgentOptions, Registration } from '../shared/agents/agent.js';
export { defineConfig, type Config } from '../features/config.js';
export { PerdureError } from '../shared/errors.js';
export { GuardError, type Guards } from '../shared/guards/guards.js';
export type { Principal } from '../shared/identity.js';
export type { Json } from '../shared/json.js';
export type { PolicyOptions } from '../shared/policy/policy.js';
export type { RetryOptions } from '../shared/policy/retry-policy.js';
export type { RequestView } from '../shared/requests/request.js';
export { transcriptOf, type TranscriptEntry } from '../shared/runs/transcript.js';
export type { Settlement } from '../shared/trace/settlement.js';
export type { Receipt, SubmissionView } from '../shared/submissions/submission.js';
export { handBackTool } from '../activities/runs/hand-back.js';
export type { SettledFile } from '../shared/files/handed-back.js';
export { clarificationTool } from '../shared/tools/clarification-tool.js';
export type { TruncatedToolResult } from '../shared/trace/result-bounds.js';
export { defineTool, ToolError } from '../shared/tools/tool.js';
export type { DurableToolContext, Resolution, RunContext, Tool, ToolContext } from '../shared/tools/tool.js';
export { defineToolkit, providerTool, type AttemptContext, type Toolkit } from '../shared/tools/toolkit.js';
export type { ThreadEvent } from '../shared/trace/events.js';
export { createEphemeralRuntime, type EphemeralRuntime } from '../workers/ephemeral/ephemeral-runtime.js';

// Citations and context
export { contextTools } from '../activities/context/context-tools.js';
export { reopenTool } from '../activities/context/context-tools.js';
export { elementNumber, resultHandle } from '../shared/citations/naming-arguments.js';
export { segments, type Segment } from '../shared/citations/inserted.js';
export { pruneThenSummarize, type CompactionPlan, type Compactor } from '../shared/context/compactor.js';
export type { SettledCitation } from '../shared/trace/settlement.js';
export { defineReference, defineSource } from '../shared/trace/element-types.js';
export { toolResult } from '../shared/trace/tool-result.js';

// Subagents
export { defineBackgroundWorker, type BackgroundWorker } from '../activities/subagents/background-worker.js';
export { definePeer } from '../activities/subagents/peer.js';
export type { WorkerReport } from '../shared/agents/delegation.js';
export { defineSubagent, type SubagentResult } from '../shared/subagents/subagent.js';
export type { TraceEvent } from '../shared/subagents/graft.js';
export type { ChildView, MessageView, WorkerView } from '../shared/subagents/views.js';

// Schedules and Subscriptions
export { scheduleTools } from '../features/schedules/tools.js';
export { subscriptionTools } from '../features/subscriptions/tools.js';
export type { DeliveryView } from '../features/wake-ups/delivery.js';
export type { ScheduleView } from '../features/schedules/schedule.js';
export {
  defineEventSource,
  type EventSource,
  type WebhookVerifier,
} from '../features/subscriptions/config.js';
export { hmacWebhook, standardWebhook } from '../features/subscriptions/signatures.js';
export type { AcceptedEvent, SubscriptionView } from '../features/subscriptions/subscription.js';

// Memory
export { memoryNotes } from '../features/memory/notes.js';
export { memoryTools } from '../features/memory/tools.js';
export { openMemory } from '../features/memory/open-memory.js';
export type { MemoryDocument, MemoryHit } from '../features/memory/schemas.js';
export type { MemoryHandle } from '../features/memory/schemas.js';
export { defineMemory, type Memory, type MemoryStore } from '../features/memory/options.js';
export type { RememberingView } from '../features/memory/schemas.js';
export { defineProcessor, type Processor, type ProcessorContext } from '../features/processors/config.js';

// Code that you have already
export { aiSdkToolkit, type AiSdkToolkitOptions } from '../features/ai-sdk/toolkit.js';
export { runWorkflow, type RunWorkflowOptions } from '../features/workflows/run-workflow.js';

// Take-over
export { takeoverTool } from '../features/takeover/tools.js';
export type { TakeoverView } from '../shared/conversation/takeover.js';

// Tenants and webhooks
export type { AuthOptions, Identity } from '../shared/config/auth-options.js';
export type { SpendingCap } from '../features/spending/config.js';
export type { WebhookEvent } from '../features/webhooks/send.js';
export { frontEndTools } from '../features/ag-ui/tools.js';
