import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { ROUTES } from '../support/routes.js';
import { ROOT } from '../../scripts/mirror.js';
import { defineAgent } from '../../shared/agents/agent.js';
import { resolveConfig } from '../../features/config.js';
import { defineTool } from '../../shared/tools/tool.js';
import { parsePage } from './pages.js';

const rowsOf = (text) =>
  [...text.matchAll(/^\| (?!Term |-)(.+) \|$/gm)].map(([, row]) =>
    row.split(' | ').map((cell) => cell.trim()),
  );
const terms = rowsOf(parsePage('docs/glossary.md').prose);
const nameOf = (cell) => cell.replace(/^\[(.+)\]\(.+\)/, '$1');

/** Read as text, because a type leaves nothing to import. */
function exportsOf(subpath) {
  const file = join(ROOT, 'exports', `${subpath}.ts`);
  const lists = existsSync(file) ? (readFileSync(file, 'utf8').match(/\{[^}]*\}/g) ?? []) : [];
  return lists.flatMap((list) => list.match(/\w+(?=\s*[,}])/g));
}

/** A config is refused for an unknown option, whatever its value. */
function isOption(holder, name) {
  const given = (where) => (where === holder ? { [name]: undefined } : {});
  const tool = defineTool({ ...given('tool'), name: 'a', description: '', input: z.object({}), run() {} });
  const agent = defineAgent({
    ...given('agent'),
    id: 'a',
    instructions: '',
    tools: [tool],
    policy: given('policy'),
  });
  try {
    resolveConfig({ ...given('config'), agents: [agent] });
    return true;
  } catch (error) {
    if (!/Unrecognized key/.test(error.message)) throw error;
    return false;
  }
}

function exists(name, subpath) {
  const [, holder, option] = /^(agent|tool|policy|config)\.(\w+)$/.exec(name) ?? [];
  if (holder) return isOption(holder, option);
  if (name.includes(' '))
    return ROUTES.some(({ method, path }) => `${method.toUpperCase()} ${path}` === name);
  return name.includes('/') ? existsSync(join(ROOT, name)) : exportsOf(subpath).includes(name);
}

/** A cell is lists of names, parted by semicolons. A list may end with the subpath that exports it. */
const missingIn = (cell) =>
  cell.split(';').flatMap((list) => {
    const [names, subpath = 'index'] = list.split(/ from `perdure\/(\w+)`/);
    return [...names.matchAll(/`(.+?)`/g)].map(([, name]) => name).filter((name) => !exists(name, subpath));
  });

test('every export, option, route and path that the glossary gives for a term exists', () => {
  expect(terms.flatMap(([, , where]) => missingIn(where))).toEqual([]);
});

test('one of each kind that does not exist is found', () => {
  const names = [
    'nothing',
    'agent.a',
    'tool.a',
    'policy.a',
    'config.a',
    'PUT /v1/submissions',
    'shared/a.ts',
  ];
  const cell = `${names.map((name) => `\`${name}\``)}; \`defineAgent\`, \`rate\` from \`perdure/decisions\``;
  expect(missingIn(cell)).toEqual([...names, 'defineAgent']);
});

test('every term but Skill names something in the product', () => {
  expect(terms.filter(([, , where]) => !where.includes('`')).map(([term]) => nameOf(term))).toEqual([
    'Skill',
  ]);
});
