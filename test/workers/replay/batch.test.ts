import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { decisionModel, estimate } from 'perdure/decisions';
import { formatReplay, judge, ModelError, replay, scriptedModel } from 'perdure/testing';
import { gate } from '../../support/stack.js';
import { calls, doing, record, replayOne, replying, shop, sourceOf } from './support.js';

const { config } = shop();
const folder = mkdtempSync(join(tmpdir(), 'perdure-replay-'));
afterAll(() => rmSync(folder, { recursive: true }));

let exported;
beforeAll(async () => {
  exported = await record(config(), [doing('pay', { cents: 5 })]);
});
const copies = (length) => Array.from({ length }, (_, index) => sourceOf(exported, `case-${index}`));
const paying = (turn, cents = 5) => (turn === 0 ? calls(['pay', { cents }]) : { text: 'Paid.' });

test('a folder is read at any depth, with a BOM or CRLF, and a bad file spoils no other', async () => {
  mkdirSync(join(folder, 'deep'));
  const files = {
    'deep/saved.JSONL': `\uFEFF${exported.replaceAll('\n', '\r\n')}\r\n`,
    'cut.jsonl': exported.slice(0, exported.lastIndexOf('{"record":"end"')),
    '._cut.jsonl': 'Not an export',
    'notes.txt': 'Not an export',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const { ok, threads } = await replay(config(), [folder, join(folder, 'cut.jsonl')]);
  expect([ok, ...threads.map(({ status }) => status)]).toEqual([false, 'error', 'same']);
  expect(threads[0].reason.message).toMatch(/cut short/);
});

test.each([
  [() => '', /not the export of a Thread/],
  [(text) => text.replace('"format":1', '"format":2'), /format 2.*Upgrade/],
  [(text) => text.replace('"format":1', '"format":1,"withheld":true'), /Export it as an operator/],
  [(text) => text + text, /second export/],
  [(text) => text.replace('"content":""', '"content":5'), /Line \d+: content/],
  [(text) => text.replaceAll('"agent":"shop"', '"agent":"gone"'), /no agent "gone"/],
])('an export that cannot be used says why: %#', async (spoil, message) => {
  expect(await replayOne(config(), spoil(exported))).toMatchObject({
    status: 'error',
    reason: { message: expect.stringMatching(message) },
  });
});

test('nothing to replay, a wrong option and a cap that cannot be counted are refused', async () => {
  await expect(replay(config(), [])).rejects.toThrow('no Thread to replay');
  await expect(replay(config(), join(folder, 'none'))).rejects.toThrow('Cannot read');
  await expect(replay(config(), copies(1), { repeats: 2 } as any)).rejects.toThrow('repeats');
  await expect(replay(config(), copies(1), { maxCostMicrousd: 5 })).rejects.toThrow(
    'no entry for the model "scripted"',
  );
});

test('repeats show a Thread that differs only at times', async () => {
  let tries = 0;
  const model = scriptedModel(({ turn }) => paying(turn, turn === 0 && ++tries === 2 ? 6 : 5));
  const thread = await replayOne(config({}, { model }), exported, { repeat: 4 });
  expect(thread).toMatchObject({
    status: 'flaky',
    tries: { same: 3, different: 1 },
    difference: { after: 6 },
  });
});

test('`parallel` tries run at once, and each Thread is reported as it ends', async () => {
  const full = gate();
  const counts = { now: 0, most: 0 };
  const model = scriptedModel(async ({ turn }) => {
    counts.most = Math.max(counts.most, ++counts.now);
    if (counts.now === 3) full.open();
    await full.opened;
    counts.now--;
    return paying(turn);
  });
  const progress = [];
  const onProgress = (_thread, { done, total }) => progress.push(`${done}/${total}`);
  const { ok } = await replay(config({}, { model }), copies(4), { parallel: 3, onProgress });
  expect([ok, counts.most, progress.join()]).toEqual([true, 3, '1/4,2/4,3/4,4/4']);
});

test('no model call starts at the cost cap, and what is left does not pass', async () => {
  const model = scriptedModel(({ turn }) => ({
    ...paying(turn),
    usage: { promptTokens: 100, completionTokens: 0 },
  }));
  const priced = config({}, { model, prices: { scripted: { input: 1, output: 1 } } });
  const report = await replay(priced, copies(3), { parallel: 1, maxCostMicrousd: 250 });
  expect(report).toMatchObject({ ok: false, counts: { same: 1, skipped: 2 }, spentMicrousd: 300 });
  expect([model.requests.length, report.threads[0].usage.after.costMicrousd]).toEqual([3, 200]);
  expect(formatReplay(report)).toContain('reached its cost cap of $0.00025');
});

test('a model with no price stops at a number of tokens', async () => {
  const usage = { promptTokens: 8_000_000, completionTokens: 0 };
  const model = scriptedModel(({ turn }) => ({ ...paying(turn), usage }));
  const report = await replay(config({}, { model }), copies(3), { parallel: 1 });
  expect([report.counts.same, report.counts.skipped, model.requests.length]).toEqual([1, 2, 3]);
  expect(formatReplay(report)).toContain('reached its cap of 20 million tokens');
});

const judgedBy = (model) => ({
  tone: judge(decisionModel(model, { evidence: 'stated' }), estimate({ proposition: 'Polite.' }), () => true),
});
const VERDICT = { json: { true: 0.9, false: 0.1 }, usage: { promptTokens: 100, completionTokens: 0 } };

test("a judge's calls count toward the cost cap", async () => {
  const model = scriptedModel(() => VERDICT);
  const priced = config({}, { prices: { scripted: { input: 1, output: 1 } } });
  const options = { model: 'recorded', parallel: 1, maxCostMicrousd: 150, checks: judgedBy(model) } as const;
  const report = await replay(priced, copies(3), options);
  expect(report).toMatchObject({ counts: { same: 2, skipped: 1 }, spentMicrousd: 200 });
});

test("a judge's outage is no difference", async () => {
  const patient = config({ policy: { modelRetry: { initialInterval: 1 } } });
  let failures = 0;
  const shaky = scriptedModel(() =>
    failures++ === 0 ? Promise.reject(new ModelError('transient', 'Reset')) : VERDICT,
  );
  expect((await replayOne(patient, exported, { checks: judgedBy(shaky) })).status).toBe('same');
  const refusing = scriptedModel(() => Promise.reject(new ModelError('auth', 'Wrong key')));
  expect(await replayOne(patient, exported, { checks: judgedBy(refusing) })).toMatchObject({
    status: 'error',
    reason: { code: 'unavailable', message: expect.stringContaining('Wrong key') },
  });
});

test("a model's outage is no difference: a short one is waited out, and a refused key stops the replay", async () => {
  let failures = 0;
  const shaky = scriptedModel(({ turn }) =>
    failures++ === 0 ? Promise.reject(new ModelError('transient', 'Reset')) : paying(turn),
  );
  const patient = config({ policy: { modelRetry: { initialInterval: 1 } } }, { model: shaky });
  expect((await replayOne(patient, exported)).status).toBe('same');

  const model = scriptedModel(() => Promise.reject(new ModelError('auth', 'Wrong key')));
  const { threads } = await replay(config({}, { model }), copies(2), { parallel: 1 });
  expect(threads.map(({ status, reason }) => [status, reason.message])).toEqual([
    ['error', 'model_auth: Wrong key'],
    ['skipped', 'The replay stopped after model_auth: Wrong key'],
  ]);
});

test('a signal ends a model call that hangs', async () => {
  const stopping = new AbortController();
  const model = scriptedModel(() => new Promise(() => stopping.abort()));
  expect((await replay(config({}, { model }), copies(2), { signal: stopping.signal })).counts.skipped).toBe(
    2,
  );
});

test("a model's text stays text in JUnit and in the page", async () => {
  const model = replying(calls(['pay', { cents: '</pre><img src=x>]]>' }]));
  const report = await replay(config({}, { model }), [sourceOf(exported, '"><b>\0')]);
  for (const format of ['junit', 'html'] as const) {
    const text = formatReplay(report, format);
    expect(text).toContain('&lt;/pre&gt;&lt;img src=x&gt;]]&gt;');
    expect(text).toContain('&quot;&gt;&lt;b&gt;\uFFFD');
    expect(text).not.toContain('<img');
  }
});
