import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { ROOT } from '../../scripts/mirror.js';
import { spawnProgram } from '../support/cli.js';

test("the refunds example's walk-through, run as it is written, pays once", async () => {
  const page = readFileSync(join(ROOT, 'examples/refunds/README.md'), 'utf8');
  const blocks = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, code]) => code);
  const showLog = `grep -ac 'Its worker was lost' "$PERDURE_DATA_DIR/perdure.db" | sed 's/^/Doubts: /'`;
  const script = ['set -e', `trap 'kill $(jobs -p) 2>/dev/null || true' EXIT`, ...blocks, showLog].join('\n');
  const TMPDIR = mkdtempSync(join(tmpdir(), 'perdure-refunds-'));
  const { code, stdout, stderr } = await spawnProgram('bash', ['-c', script], { cwd: ROOT, env: { TMPDIR } })
    .exited;
  rmSync(TMPDIR, { recursive: true });

  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(stdout.match(/^Refunded \$129\.00 for order A-1001\.$/gm)).toHaveLength(1);
  expect(stdout.match(/"cents":12900/g)).toHaveLength(1);
  expect(stdout).toMatch(/0 violations/);
  // The kill did land mid-payment.
  expect(stdout).toMatch(/Doubts: [1-9]/);
});
