// The world outside Perdure, for the tools of a test cluster's config: plain files, which outlive any process.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Default: the folder of the cluster that this process belongs to. */
export function outsideIn(given?) {
  const folder = () => given ?? process.env.PERDURE_TEST_FOLDER;
  const ledger = () => join(folder(), 'effects');
  const latch = (name) => join(folder(), `latch-${encodeURIComponent(name)}`);
  const effects = (): string[] =>
    existsSync(ledger()) ? readFileSync(ledger(), 'utf8').split('\n').slice(0, -1) : [];
  return {
    /** Does an effect. Nothing removes duplicates: done twice, it counts twice. */
    effect: (name) => appendFileSync(ledger(), `${name}\n`),
    effects,
    count: (name) => effects().filter((each) => each === name).length,
    release: (name) => writeFileSync(latch(name), ''),
    isReleased: (name) => existsSync(latch(name)),
    /** Holds a tool or a model until the test calls `release(name)`. */
    async until(name, signal?) {
      while (!existsSync(latch(name))) await sleep(25, undefined, { signal });
    },
  };
}

/** In a cluster's worker or API. The test has the same object as `cluster.outside`. */
export const outside = outsideIn();
