import type { Feature } from '../activities/feature.js';
import { browser } from './browser/feature.js';
import { mcp } from './mcp/feature.js';
import { oauth } from './mcp/oauth/feature.js';
import { memory } from './memory/feature.js';
import { operations } from './operations/feature.js';
import { processors } from './processors/feature.js';
import { retention } from './retention/feature.js';
import { sandbox } from './sandbox/feature.js';
import { schedules } from './schedules/feature.js';
import { spending } from './spending/feature.js';
import { subscriptions } from './subscriptions/feature.js';
import { takeover } from './takeover/feature.js';
import { telemetry } from './telemetry/feature.js';
import { webhooks } from './webhooks/feature.js';
import { workflows } from './workflows/feature.js';

export const FEATURES: Feature[] = [
  webhooks,
  retention,
  telemetry,
  schedules,
  subscriptions,
  memory,
  processors,
  browser,
  sandbox,
  mcp,
  oauth,
  spending,
  operations,
  takeover,
  workflows,
];
