import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { defineAgent } from 'perdure';
import { startStack } from '../support/stack.js';
import { pipedModel, watch } from './piped-model.js';

const { model, nextCall } = pipedModel();
const config = { model, agents: [defineAgent({ id: 'talk', instructions: 'Talk.' })] };

describe.each(['temporal', 'ephemeral'])('on the %s runtime', (runtime) => {
  let stack;
  beforeAll(async () => (stack = await startStack(config, { runtime })));
  afterAll(() => stack.stop());

  test('a dropped reply is retracted', async () => {
    const { submissionId } = await stack.client.submit('talk', 'Hi');
    const live = watch((signal) => stack.client.stream(submissionId, { signal }));
    const first = await nextCall();
    first.write('He');
    await live.until('He');
    first.write('l');
    await live.until('Hel');
    first.drop();
    const second = await nextCall();
    second.write('Hello');
    second.finish();
    await live.done;
    expect(live.shown()).toBe('Hello');
    expect(stack.logs).toEqual([]);
  });
});
