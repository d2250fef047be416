import { coreMethods } from '../api/client/client.js';
import type { ClientOptions } from '../api/client/transport.js';
import type { Config } from './config.js';
import { importMethods } from './import/client.js';
import { linkMethods } from './links/client.js';
import { oauthMethods } from './mcp/oauth/client.js';
import { memoryMethods } from './memory/client.js';
import { operationMethods } from './operations/client.js';
import { processorMethods } from './processors/client.js';
import { retentionMethods } from './retention/client.js';
import { scheduleMethods } from './schedules/client.js';
import { spendingMethods } from './spending/client.js';
import { subscriptionMethods } from './subscriptions/client.js';
import { takeoverMethods } from './takeover/client.js';
import { webhookMethods } from './webhooks/client.js';

/** The HTTP client. With `createClient<typeof config>`, each agent's input and output are typed. */
export function createClient<C extends Config = Config>(options: ClientOptions) {
  return {
    ...coreMethods<C>(options),
    ...importMethods(options),
    ...linkMethods(options),
    ...memoryMethods(options),
    ...operationMethods(options),
    ...oauthMethods(options),
    ...processorMethods(options),
    ...retentionMethods(options),
    ...scheduleMethods(options),
    ...spendingMethods(options),
    ...subscriptionMethods(options),
    ...takeoverMethods(options),
    ...webhookMethods(options),
  };
}

export type Client<C extends Config = Config> = ReturnType<typeof createClient<C>>;
