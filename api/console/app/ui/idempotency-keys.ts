/** One key for as long as a form's content is the same, so sending it again after a lost reply does nothing twice. */
export class IdempotencyKeys {
  private last?: { text: string; key: string };

  of(content: unknown): string {
    const text = JSON.stringify(content);
    if (this.last?.text !== text) this.last = { text, key: crypto.randomUUID() };
    return this.last.key;
  }
}
