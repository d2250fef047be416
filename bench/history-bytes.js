/** The size of a workflow's history as Temporal counts it. It is the last one's alone, after a continue-as-new. */
export const historyBytes = async (client, workflowId) =>
  (await client.workflow.getHandle(workflowId).describe()).historySize;
