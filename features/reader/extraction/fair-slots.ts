/** A few slots that tenants take in turn, so that one tenant's hundred documents do not all go before another's one. */
export class FairSlots {
  /** In the order in which the tenants are served next. */
  readonly #waiting = new Map<string, (() => void)[]>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  async run<Result>(tenant: string, work: () => Promise<Result>): Promise<Result> {
    if (this.#free > 0) this.#free--;
    else await this.#turnOf(tenant);
    try {
      return await work();
    } finally {
      this.#passOn();
    }
  }

  #turnOf(tenant: string): Promise<void> {
    const queue = this.#waiting.get(tenant) ?? [];
    this.#waiting.set(tenant, queue);
    return new Promise((resolve) => queue.push(resolve));
  }

  #passOn(): void {
    const [first] = this.#waiting;
    if (!first) {
      this.#free++;
      return;
    }
    const [tenant, queue] = first;
    this.#waiting.delete(tenant);
    queue.shift()!();
    if (queue.length > 0) this.#waiting.set(tenant, queue);
  }
}
