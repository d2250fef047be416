import { z } from 'zod';
import type { Caller } from '../../shared/identity.js';
import { aFunction } from '../../shared/schemas/checks.js';

/** A workflow's request to run an agent. The tenant and the principal are the workflow's own word. */
export interface WorkflowCall extends Caller {
  agentId: string;
  workflowType: string;
  workflowId: string;
}

type Allow = (call: WorkflowCall) => boolean | Promise<boolean>;

export interface WorkflowsOptions {
  /** Whether workflows in the Temporal namespace may call `runAgent`. Default: only if the config has no `auth`. */
  allowRunAgent?: boolean | Allow;
}

export const WORKFLOWS_SHAPE = {
  allowRunAgent: z.union([z.boolean(), aFunction<Allow>()], 'Expected true, false or a function').optional(),
};

declare module '../../shared/config/registry.js' {
  interface Registry {
    allowRunAgent?: boolean | Allow;
  }
}
