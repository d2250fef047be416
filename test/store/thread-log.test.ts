import { setImmediate as nextTick } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { getSubmission, readInput } from '../../store/submissions/ledger.js';
import { settle } from '../../store/settlement/settle.js';
import { putBlob, readBlob } from '../../store/threads/log-reader.js';
import { FencedError } from '../../store/threads/locked-thread.js';
import { readThreadState } from '../../store/threads/thread-state.js';
import { note, useStores } from './support.js';

const { stores, newThread } = useStores();
const upTo = (count) => [...Array(count).keys()];

test('offset counts from 1 across a Thread, and seq from 0 in each stream', async () => {
  const { append, read } = await newThread();
  await append('a', [note(1), note(2, 'root/x@1'), note(3, 'root/x@1')]);
  await append('b', [note(4, 'root/y@1'), note(5), note(6, 'root/x@1')]);
  expect((await read()).map(({ offset, stream, seq }) => `${offset} ${stream} ${seq}`)).toEqual([
    '2 root 1',
    '3 root/x@1 0',
    '4 root/x@1 1',
    '5 root/y@1 0',
    '6 root 2',
    '7 root/x@1 2',
  ]);
});

test('of racing writers of one batch id, the first wins and the rest get its batch', async () => {
  const { append, read } = await newThread();
  const batches = await Promise.all(upTo(12).map((n) => append('same', [note(n), note(n)], stores[n % 3])));
  expect(batches.filter(({ inserted }) => inserted)).toHaveLength(1);
  expect(batches.map(({ events }) => events)).toEqual(Array(12).fill(await read()));
});

test('a transaction that fails leaves nothing, in the log or in the cached state', async () => {
  const { ref, locked, append, read } = await newThread();
  const failing = locked(async (thread) => {
    await thread.append('a', note('lost'));
    await thread.append('b', note('lost'), { type: 'progress' });
  });
  await expect(failing).rejects.toThrow('callId');
  expect([await read(), (await readThreadState(stores[0], ref)).offset]).toEqual([[], 1]);
  expect(await append('a', [note('kept')])).toMatchObject({ inserted: true, events: [{ offset: 2 }] });
});

test('a reader never sees part of a batch, even one of more rows than a statement takes', async () => {
  const { append, read } = await newThread();
  let written = false;
  const writing = append(
    'large',
    upTo(1200).map((n) => note(n)),
  ).then(() => {
    written = true;
  });
  const lengths = new Set([0]);
  while (!written) {
    lengths.add((await read()).length);
    await nextTick();
  }
  await writing;
  expect(lengths.add((await read()).length)).toEqual(new Set([0, 1200]));
});

test('concurrent writers leave no gap, and interleave no batch', async () => {
  const { append, read } = await newThread();
  await Promise.all(upTo(45).map((n) => append(`${n}`, [note(n), note(n, 'root/x@0')], stores[n % 3])));
  const events = await read();
  expect(events.map(({ offset }) => offset)).toEqual(upTo(90).map((n) => n + 2));
  expect(events.filter(({ stream }) => stream !== 'root').map(({ seq }) => seq)).toEqual(upTo(45));
  expect(upTo(45).filter((n) => events[2 * n].data !== events[2 * n + 1].data)).toEqual([]);
});

test('an older Producer Epoch may read back its batch, but append no other', async () => {
  const { ref, first, locked, read } = await newThread();
  const { epoch } = await getSubmission(stores[0].db, { ...ref, runId: first.submissionId });
  const asOwner = (id) =>
    locked((thread) => {
      thread.producerEpoch = epoch;
      return thread.append(id, note(id));
    });
  await asOwner('in time');
  await locked((thread) => settle(thread, first.submissionId, { outcome: 'aborted' }), stores[1]);
  await expect(asOwner('too late')).rejects.toThrow(FencedError);
  expect(await asOwner('in time')).toMatchObject({ inserted: false });
  expect((await read()).map(({ type }) => type)).toEqual(['progress', 'cancelled']);
});

test('Threads are apart by tenant, and by every character of their ids', async () => {
  const ids = ['é', 'e\u0301', 'É', 'é ', "'; drop table events; --", '%', '😀'.repeat(100)];
  const refs = [...ids.map((threadId) => ({ threadId })), { tenant: 'other', threadId: 'é' }];
  const threads = await Promise.all(refs.map(newThread));
  for (const [n, { append }] of threads.entries()) await append('same', [note(n)]);
  for (const [n, { read }] of threads.entries()) expect(await read()).toMatchObject([{ data: n }]);
});

test('any JSON comes back as it went in, from records, inputs, Settlements and blobs', async () => {
  const unit = fc.constantFrom('\0', '\ud800', '\udfff', '\\u0000', '\ufeff', '\u2028', '😀', '"', "'", '$1');
  const text = fc.oneof(fc.string({ unit }), fc.constantFrom('__proto__', 'snake_case', 'toJSON'));
  const json = fc.oneof(fc.jsonValue({ stringUnit: 'binary' }), fc.dictionary(text, fc.array(text)), text);
  const isBlank = (input) => typeof input === 'string' && input.trim() === '';
  const inputs = json.filter((input) => !isBlank(input));
  const roundTrips = fc.asyncProperty(inputs, text, async (input, blob) => {
    const { ref, first, append, locked, read } = await newThread({ input });
    await append('a', [note(input)]);
    const blobId = await locked((thread) => putBlob(thread, blob));
    await locked((thread) => settle(thread, first.submissionId, { outcome: 'completed', output: input }));
    const { db } = stores[1];
    const row = await getSubmission(db, { ...ref, runId: first.submissionId });
    const copies = [
      (await read())[0].data,
      (await readInput(db, row)).input,
      JSON.parse(row.settlement).output,
    ];
    expect(copies.map((copy) => JSON.stringify(copy))).toEqual(Array(3).fill(JSON.stringify(input)));
    expect(await readBlob(db, ref, blobId)).toBe(blob);
  });
  await fc.assert(roundTrips, { seed: 2, numRuns: 60 });
});

test('a record from a newer release is refused, not misread', async () => {
  const { ref, append, read } = await newThread();
  await append('a', [note(1)]);
  await stores[0].db
    .updateTable('events')
    .set({ schemaVersion: 99 })
    .where('threadId', '=', ref.threadId)
    .execute();
  await expect(read()).rejects.toThrow('schema version 99, from a newer Perdure');
});

test("a reader is woken by another process's append", async () => {
  const { ref, append, read } = await newThread();
  const woken = stores[2].watcher.waitPast(ref, 1).then(read);
  await append('a', [note('news')]);
  expect(await woken).toMatchObject([{ data: 'news' }]);
});
