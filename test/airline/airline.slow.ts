// Plays recorded conversations, whose source and form are in recordings.ts. The airline's ledger is the judge.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { startPerdure } from './perdure.js';
import { play } from './play.js';
import { killSample, readRecordings, writesOf } from './recordings.js';
import { replayExports } from './replay.js';

const conversations = readRecordings();
const writes = writesOf(conversations);
const EACH_WRITE_ONCE = { repeated: [], lost: [], unfinished: [] };

const exportTo = mkdtempSync(join(tmpdir(), 'perdure-airline-'));
afterAll(() => rmSync(exportTo, { recursive: true }));

test('the recordings hold 100 conversations and 88 writes', () => {
  expect([conversations.length, writes.length]).toEqual([100, 88]);
});

test('as recorded: each write happens once, and nobody is asked', async () => {
  expect(await play((world) => startPerdure(world, { exportTo }), conversations)).toMatchObject({
    ...EACH_WRITE_ONCE,
    resolved: { completed: 0, never_happened: 0 },
    // Its last request takes 27 Turns.
    outOfTurns: ['2-1'],
  });
});

describe('`perdure replay` of what that test exported', () => {
  const NO_EFFECT = { airlineRequests: 0, filesMade: [] };

  test('with recorded replies and no model: no difference, and no effect', async () => {
    const replayed = await replayExports([exportTo, '--recorded', '--strict']);
    expect(replayed).toMatchObject({ code: 0, counts: { same: 100 }, ...NO_EFFECT });
  });

  test('with a model that alters one argument of one booking: exactly that Thread differs, and no effect', async () => {
    const altered = structuredClone(conversations);
    const isBooking = ({ call }) => call?.name === 'book_reservation' && call.isWrite;
    const { id, moves } = altered.findLast((each) => each.moves.some(isBooking));
    const { input } = moves.find(isBooking).call;
    const booked = input.total_baggages++;

    const replayed = await replayExports([exportTo], altered);
    expect(replayed).toMatchObject({ code: 1, counts: { same: 99, different: 1 }, ...NO_EFFECT });
    expect(replayed.threads.find(({ status }) => status === 'different')).toMatchObject({
      threadId: id,
      difference: {
        kind: 'arguments',
        path: 'book_reservation.total_baggages',
        before: booked,
        after: booked + 1,
      },
    });
    // The other 99 have just shown that they are the same under the model that recorded them.
    const unaltered = await replayExports([join(exportTo, `${id}.jsonl`)], conversations);
    expect(unaltered).toMatchObject({ code: 0, counts: { same: 1 }, ...NO_EFFECT });
  });
});

test("every write's reply is lost: each happens once, and a person confirms it", async () => {
  expect(await play(startPerdure, conversations, { faulty: writes })).toMatchObject({
    ...EACH_WRITE_ONCE,
    faults: 88,
    resolved: { completed: 88, never_happened: 0 },
  });
});

test("the judge sees a repeat: with onError: 'report', the model reads the error and writes again", async () => {
  const some = conversations.slice(0, 5);
  const faulty = writesOf(some);
  const verdict = await play((world) => startPerdure(world, { onError: 'report' }), some, { faulty });
  expect(faulty).not.toEqual([]);
  expect(verdict).toMatchObject({ repeated: faulty, lost: [], unfinished: [] });
});

test('the worker is killed after a sample of writes: each write happens once', async () => {
  const { faulty, sampled } = killSample(conversations, 5);
  // They play at once, so each kill also hits whatever the others are doing.
  const verdict = await play(startPerdure, sampled, { faulty, kill: true });
  expect(verdict).toMatchObject({ ...EACH_WRITE_ONCE, faults: 5 });
  expect(verdict.resolved.completed).toBeGreaterThanOrEqual(5);
});
