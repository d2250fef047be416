import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { loadEnvFile } from '../../cli/session/env-file.js';

const folder = mkdtempSync(join(tmpdir(), 'perdure-env-'));
afterAll(() => rmSync(folder, { recursive: true }));

function load(text, env = {}) {
  writeFileSync(join(folder, '.env'), text);
  loadEnvFile(join(folder, '.env'), env);
  return env;
}

const URL = 'http://127.0.0.1:8000/v1?a=b';
const KEY = 'OPENAI_API_KEY=sk-1';
const BASE = `OPENAI_BASE_URL=${URL}`;

test.each([
  ['no last newline', `${KEY}\n${BASE}`],
  ['a byte order mark', `\uFEFF${KEY}\n${BASE}\n`],
  ['CRLF', `${KEY}\r\n\r\n${BASE}\r\n`],
  ['CR', `${KEY}\r${BASE}\r`],
  ['a line of spaces', `${KEY}\n   \n${BASE}\n`],
  ['a line with a tab', `${KEY}\r\n\t\r\n${BASE}\r\n`],
  ['an indented comment', `${KEY}\n  # our own server\n${BASE}\n`],
  ['a comment that holds a variable', `${KEY}\n${BASE}\n  # OPENAI_BASE_URL=http://old\n`],
  ['a comment with an apostrophe', `${KEY} # Don't share\n${BASE} # it's local\n`],
  ['a line that is no variable', `${KEY}\n[models]\n${BASE}\n`],
  ['indented variables', `  ${KEY}\n\t${BASE}\n`],
  ['export', `export ${KEY}\n  export  ${BASE}\n`],
  ['quotes', `OPENAI_API_KEY='sk-1'\nOPENAI_BASE_URL="${URL}"  \n`],
  ['spaces around the values', `OPENAI_API_KEY = sk-1  \nOPENAI_BASE_URL =\t${URL}\u00A0\n`],
  ['a variable given twice', `OPENAI_BASE_URL=\n${KEY}\n${BASE}\n`],
])('a .env with %s gives every variable', (_name, text) => {
  expect(load(text)).toEqual({ OPENAI_API_KEY: 'sk-1', OPENAI_BASE_URL: URL });
});

test('a quoted value keeps its # and its lines', () => {
  expect(load('A="x#y"\r\nPEM="one\r\ntwo"\r\nB=\r\nC=c')).toEqual({
    A: 'x#y',
    PEM: 'one\ntwo',
    B: '',
    C: 'c',
  });
});

test('the environment wins, but a blank variable in it does not hide the file', () => {
  const env = { OPENAI_API_KEY: 'sk-shell', OPENAI_BASE_URL: '' };
  expect(load(`${KEY}\n${BASE}\n`, env)).toEqual({ OPENAI_API_KEY: 'sk-shell', OPENAI_BASE_URL: URL });
});
