import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { spawnProgram } from '../support/cli.js';
import { parsePage } from './pages.js';

const { blocks } = parsePage('docs/tutorial.md');
const blocksOf = (wanted) =>
  blocks.filter(({ language }) => language === wanted).map(({ code }) => code.trim());

/** What the page says is shown, with a group for the part that it leaves open. */
const patternOf = (shown) =>
  new RegExp(shown.replaceAll('.', '\\.').replace('req_…', '(req_\\w+)').replace('<pid>', '(\\d+)\\n'));

/** Does what docs/tutorial.md says, in an empty folder, and expects what it shows. `source` is where Perdure comes from. */
export async function followTutorial(cwd, source, env) {
  const [install, ask, approve, kill, askAgain, askBank, resolve, dev, ...otherCommands] = blocksOf('sh');
  const [counted, approval, moved, unknown, paid, answer, ready, ...otherOutputs] =
    blocksOf('text').map(patternOf);
  expect([otherCommands, otherOutputs]).toEqual([[], []]);

  const terminals = [];
  function type(commands) {
    // In a process group of its own, as in a terminal.
    const terminal = spawnProgram('setsid', ['sh', '-ec', commands], { cwd, env: { ...env, PORT: '0' } });
    terminals.push(terminal);
    return terminal;
  }
  async function finish(terminal) {
    const { code, stdout, stderr } = await terminal.exited;
    if (code !== 0) throw new Error(`It exited with ${code}:\n${stdout}${stderr}`);
    return { stdout, stderr };
  }
  async function closeTerminals() {
    for (const { child, pid } of terminals)
      if (child.exitCode === null && !child.signalCode) process.kill(-pid);
    await Promise.all(terminals.map(({ exited }) => exited));
  }

  try {
    const installed = await finish(type(install.replace('<git URL or tarball>', `'${source}'`)));
    expect(installed.stdout).toMatch(counted);
    expect(installed.stderr).not.toMatch(/EBADENGINE|ERESOLVE/);
    writeFileSync(join(cwd, 'starter.config.ts'), readFileSync(join(cwd, 'temporal.config.ts')));
    writeFileSync(join(cwd, 'temporal.config.ts'), blocksOf('ts')[0]);

    const first = type(ask);
    await finish(type(approve.replace('req_…', (await first.waitFor(approval))[1])));
    await finish(type(kill.replace('<pid>', (await first.waitFor(moved))[1])));
    await first.exited;

    const second = type(askAgain);
    const [, requestId] = await second.waitFor(unknown);
    expect((await finish(type(askBank))).stdout).toMatch(paid);
    await finish(type(resolve.replace('req_…', requestId)));
    expect((await finish(second)).stdout).toMatch(answer);
    expect(readFileSync(join(cwd, 'payments.txt'), 'utf8').trim().split('\n')).toHaveLength(1);

    const served = type(dev);
    await served.waitFor(ready);
    await expectConsole((await served.waitFor(/Console +(http:\S+)/))[1]);
  } finally {
    await closeTerminals();
  }
}

async function expectConsole(url) {
  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(url)).text());
  expect(await (await fetch(new URL(script, url))).text()).toContain('/v1/threads');
  expect((await (await fetch(new URL('v1/threads/customer-7', url))).json()).id).toBe('customer-7');
}
