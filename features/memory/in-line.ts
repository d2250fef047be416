const lastInLine = new Map<string, Promise<unknown>>();

/** Runs `work` once this process's earlier work under the same key has ended. */
export function inLine<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
  const done: Promise<Result> = Promise.allSettled([lastInLine.get(key)])
    .then(work)
    .finally(() => lastInLine.get(key) === done && lastInLine.delete(key));
  lastInLine.set(key, done);
  return done;
}
