// Runs before `npm start` and `npm test`, possibly with no node_modules: only Node's own modules here.
import { execSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
const { packages: locked } = readJson('package-lock.json');

function isInstalled(name) {
  const folder = `node_modules/${name}`;
  const manifest = `${folder}/package.json`;
  return existsSync(manifest) && readJson(manifest).version === locked[folder].version;
}

// In a process of its own, since an addon built for another Node can crash the one that loads it.
const sqliteLoads = () =>
  spawnSync(process.execPath, ['-e', 'require("better-sqlite3")(":memory:")']).status === 0;

function run(reason, command) {
  console.error(reason);
  execSync(command, { stdio: ['ignore', 2, 2], env: { JOBS: 'max', ...process.env } });
}

if (!Object.keys({ ...locked[''].dependencies, ...locked[''].devDependencies }).every(isInstalled)) {
  // Without scripts, as `prepare` builds dist/, which a checkout does not run from.
  run('Installing dependencies.', 'npm install --no-save --include=dev --ignore-scripts');
}
if (!sqliteLoads()) {
  run('Building better-sqlite3: a minute or two if it has to be compiled.', 'npm rebuild better-sqlite3');
}
