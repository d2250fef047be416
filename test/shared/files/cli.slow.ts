import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { project, SHARED_TEMPORAL } from '../../cli/project.js';
import { png } from './samples.js';

const CONFIG = `
import { defineAgent, defineConfig } from 'perdure';
import { scriptedModel } from 'perdure/testing';
export default defineConfig({
  model: scriptedModel(({ messages }) => messages.at(-1).content.map((part) => part.text ?? part.mediaType).join('|')),
  agents: [defineAgent({ id: 'reader', instructions: 'Read.' }), defineAgent({ id: 'blind', instructions: 'Read.', fileTypes: [] })],
});`;

function withFiles() {
  const files = { 'temporal.config.ts': CONFIG, 'my notes.txt': '\uFEFFnote\r\n' };
  const made = project({ env: SHARED_TEMPORAL, files });
  writeFileSync(join(made.folder, 'a.png'), png('cli'));
  return made;
}

test('run sends each --file, and chat sends them with its first message', async () => {
  const { run } = withFiles();
  expect(await run(['run', 'reader', 'Look', '-f', './a.png', '--file', 'my notes.txt'])).toMatchObject({
    code: 0,
    stdout: 'File "a.png":|image/png|File "my notes.txt":\n> note|Look\n',
  });
  expect(await run(['chat', 'reader', '-f', 'a.png'], { input: 'One\nTwo' })).toMatchObject({
    code: 0,
    stdout: 'File "a.png":|image/png|One\nTwo\n',
  });
}, 120_000);

test('a file that is missing, or that the agent does not take, is refused by its name', async () => {
  const { run } = withFiles();
  expect(await run(['run', 'reader', 'Look', '-f', 'b.png'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Cannot read b.png'),
  });
  expect(await run(['chat', 'blind', '-f', 'a.png'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"a.png" cannot be read. The agent takes no images'),
  });
}, 120_000);

test('--out saves what is handed back, and replaces no file', async () => {
  const config = `
import { defineAgent, defineConfig, handBackTool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
export default defineConfig({
  model: scriptedModel([{ toolCalls: [{ name: 'hand_back_file', input: { name: 'a.md', text: 'new' } }] }, 'Done.']),
  agents: [defineAgent({ id: 'writer', instructions: 'Write.', tools: [handBackTool()] })],
});`;
  const { run, folder } = project({
    env: SHARED_TEMPORAL,
    files: { 'temporal.config.ts': config, 'a.md': 'mine' },
  });
  const { stderr } = await run(['run', 'writer', 'Go']);
  const advice = /Handed back "a.md". Save with `perdure (.*)`/.exec(stderr)![1]!.split(' ');
  expect(await run(advice)).toMatchObject({ code: 0, stderr: expect.stringContaining('Saved a-2.md') });
  await run(advice);
  const saved = readdirSync(folder).filter((name) => name.endsWith('.md'));
  expect(saved.map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual(['new', 'mine']);
}, 120_000);
