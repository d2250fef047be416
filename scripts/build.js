import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], {
  stdio: 'inherit',
});
chmodSync('dist/cli/main.js', 0o755);

const { bundleWorkflows, PREBUILT_BUNDLE } = await import('../dist/workers/workflow-bundle.js');
writeFileSync(PREBUILT_BUNDLE, await bundleWorkflows());
