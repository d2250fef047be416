import type { AgentEntry } from '../shared/agents/agent.js';
import type { CoreConfig } from '../shared/config/config.js';
import { buildRegistry, type Registry } from '../shared/config/registry.js';
import { LINK_SHAPE, type LinksOptions } from './links/config.js';
import { checkServing, MCP_SHAPE, type McpOptions } from './mcp/config.js';
import { OAUTH_SHAPE, type OAuthOptions } from './mcp/oauth/config.js';
import { checkMemoryPrices, MEMORY_SHAPE, type MemoryOptions } from './memory/config.js';
import { PROCESSOR_SHAPE, type ProcessorsOptions } from './processors/config.js';
import { RETENTION_SHAPE, type RetentionOptions } from './retention/config.js';
import { requirePrices, SPENDING_SHAPE, type SpendingOptions } from './spending/config.js';
import { SUBSCRIPTION_SHAPE, type SubscriptionOptions } from './subscriptions/config.js';
import { WAKE_UP_SHAPE, type WakeUpOptions } from './wake-ups/config.js';
import { WEBHOOK_SHAPE, type WebhooksOptions } from './webhooks/config.js';
import { WORKFLOWS_SHAPE, type WorkflowsOptions } from './workflows/config.js';

export interface Config<Agents extends AgentEntry = AgentEntry>
  extends
    CoreConfig<Agents>,
    LinksOptions,
    McpOptions,
    MemoryOptions,
    OAuthOptions,
    ProcessorsOptions,
    RetentionOptions,
    SpendingOptions,
    SubscriptionOptions,
    WakeUpOptions,
    WebhooksOptions,
    WorkflowsOptions {}

export const defineConfig = <Agents extends AgentEntry>(config: Config<Agents>): Config<Agents> => config;

export function resolveConfig(config: Config): Registry {
  const registry = buildRegistry(config, {
    ...LINK_SHAPE,
    ...MCP_SHAPE,
    ...MEMORY_SHAPE,
    ...OAUTH_SHAPE,
    ...PROCESSOR_SHAPE,
    ...RETENTION_SHAPE,
    ...SPENDING_SHAPE,
    ...SUBSCRIPTION_SHAPE,
    ...WAKE_UP_SHAPE,
    ...WEBHOOK_SHAPE,
    ...WORKFLOWS_SHAPE,
  });
  requirePrices(registry);
  checkMemoryPrices(registry);
  checkServing(registry);
  return registry;
}
