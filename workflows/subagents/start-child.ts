import { defineSearchAttributeKey, WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { CancellationScope, startChild, workflowInfo } from '@temporalio/workflow';
import { RUN_WORKFLOW, type NewRun } from '../../shared/runs/protocol.js';
import { SEARCH_ATTRIBUTES, workflowOptionsOf } from '../../shared/runs/run-labels.js';

/** A parent that went without search attributes is in a namespace that lacks them. */
function searchAttributesOf(values: Record<keyof typeof SEARCH_ATTRIBUTES, string>) {
  return Object.entries(SEARCH_ATTRIBUTES)
    .map(([field, name]) => ({
      key: defineSearchAttributeKey(name, 'KEYWORD'),
      value: values[field as keyof typeof values],
    }))
    .filter(({ key }) => workflowInfo().typedSearchAttributes.get(key) !== undefined);
}

/**
 * Starts an Attached Child's workflow, unless it has one. The ledger joins and aborts it, not this handle, so
 * the child survives its parent's reset or continue-as-new, and is never started over.
 */
export function startChildRun(child: NewRun & { tenant: string }): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    try {
      const options = { ...workflowOptionsOf(child), typedSearchAttributes: searchAttributesOf(child) };
      const handle = await startChild(RUN_WORKFLOW, { ...options, parentClosePolicy: 'ABANDON' });
      handle.result().catch(() => undefined);
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    }
  });
}
