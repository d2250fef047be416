import { codeSpan } from '../markdown.js';
import { clip } from '../text.js';
import type { NewRun, RunStart } from './protocol.js';

/** The search attributes of a Run's workflow. */
export const SEARCH_ATTRIBUTES = {
  threadId: 'PerdureThread',
  agentId: 'PerdureAgent',
  tenant: 'PerdureTenant',
} as const;

/** How a new Run's workflow is named and shown, whether a client or a parent starts it. */
export function workflowOptionsOf({
  tenant,
  runId,
  threadId,
  agentId,
  summary,
}: NewRun & { tenant: string }) {
  const start: RunStart = { tenant, runId, label: `Turn 1${summary && ` ← ${clip(summary, 48)}`}` };
  return {
    workflowId: runId,
    args: [start],
    workflowIdReusePolicy: 'REJECT_DUPLICATE' as const,
    staticSummary: `${agentId}${summary && `: ${codeSpan(summary)}`}`,
    staticDetails: `Agent ${codeSpan(agentId)}, Thread ${codeSpan(threadId)}, tenant ${codeSpan(tenant)}`,
  };
}
