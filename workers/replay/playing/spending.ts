import type { LanguageModel } from 'ai';
import { modelIdOf } from '../../../shared/agents/resolve-agent.js';
import type { Registry } from '../../../shared/config/registry.js';
import type { ModelReply, TokenUsage } from '../../../shared/models/model-call.js';
import { costOf } from '../../../shared/policy/prices.js';
import { dollars } from '../report/words.js';

export const DEFAULT_CAP_MICROUSD = 10_000_000;

/** Dollars cannot limit a model that has no price, so tokens do. */
const MOST_UNPRICED_TOKENS = 20_000_000;
export const UNPRICED_CAP = `${MOST_UNPRICED_TOKENS / 1e6} million tokens`;

/** What the tries of one replay have spent between them. Calls that are under way at the cap are finished. */
export class Spending {
  /** By the config's prices. */
  microusd = 0;
  private unpricedTokens = 0;
  /** The models that were called and have no price. */
  readonly unpriced = new Set<string>();

  constructor(
    private readonly prices: Registry['prices'],
    readonly capMicrousd: number,
  ) {}

  /** The cap that has been reached, in words. */
  reachedCap(): string | undefined {
    if (this.microusd >= this.capMicrousd) return `cost cap of ${dollars(this.capMicrousd)}`;
    if (this.unpricedTokens >= MOST_UNPRICED_TOKENS) return `cap of ${UNPRICED_CAP} for models with no price`;
  }

  add(model: string, usage: TokenUsage | null): void {
    const price = this.prices.get(model);
    this.microusd += costOf(usage, price);
    if (price) return;
    this.unpriced.add(model);
    this.unpricedTokens += usage?.totalTokens ?? 0;
  }

  async charged(model: LanguageModel, call: () => Promise<ModelReply>): Promise<ModelReply> {
    const reply = await call();
    this.add(modelIdOf(model), reply.usage);
    return reply;
  }
}
