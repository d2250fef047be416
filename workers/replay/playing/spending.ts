import type { LanguageModel } from 'ai';
import { modelIdOf } from '../../../shared/agents/resolve-agent.js';
import type { Registry } from '../../../shared/config/registry.js';
import type { ModelReply, TokenUsage } from '../../../shared/models/model-call.js';
import { costOf } from '../../../shared/policy/prices.js';

export const DEFAULT_CAP_MICROUSD = 10_000_000;

/** What the tries of one replay have spent between them. Calls that are under way at the cap are finished. */
export class Spending {
  microusd = 0;
  /** The models that were called and have no price, so that the cap does not count them. */
  readonly unpriced = new Set<string>();

  constructor(
    private readonly prices: Registry['prices'],
    readonly capMicrousd: number,
  ) {}

  isAtCap(): boolean {
    return this.microusd >= this.capMicrousd;
  }

  add(model: string, usage: TokenUsage | null): void {
    const price = this.prices.get(model);
    if (!price) this.unpriced.add(model);
    this.microusd += costOf(usage, price);
  }

  async charged(model: LanguageModel, call: () => Promise<ModelReply>): Promise<ModelReply> {
    const reply = await call();
    this.add(modelIdOf(model), reply.usage);
    return reply;
  }
}
