import { AsyncLocalStorage } from 'node:async_hooks';
import { z } from 'zod';
import { checked, jsonSchemaOf } from '../../shared/schemas/checks.js';
import { Milliseconds, PositiveMilliseconds, type Duration } from '../../shared/duration.js';
import { describeIssues } from '../../shared/errors.js';
import type { FileContents } from '../../shared/files/result-files.js';
import { AnsweringRole, Key } from '../../shared/identity.js';
import { JsonRecord, type JsonObject } from '../../shared/json.js';
import { DEFAULT_RETRY, RetryPolicy } from '../../shared/policy/retry-policy.js';
import { requestIdOf } from '../../shared/requests/request.js';
import { workOf, type CallState } from '../../shared/runs/call-state.js';
import { parseFromJson } from '../../shared/schemas/parse-from-json.js';
import { HandlerTimeout, type ResolvedTool } from '../../shared/agents/resolve-tool.js';
import { resultJson } from '../../shared/schemas/result-json.js';
import { PrivateToolError, ToolError, type DurableToolContext } from '../../shared/tools/tool.js';
import type { EventOf } from '../../shared/trace/events.js';
import type { NewRequest } from '../../store/requests/open-request.js';
import type { Step } from './steps.js';
import { isStaffStream } from '../../shared/audience.js';

const MAX_STEPS = 1000;

/** Something that a handler asked for, and the log does not hold yet. */
export type Want =
  | ({ kind: 'step' } & Step)
  | { kind: 'sleep'; name: string; ms: number }
  | { kind: 'wait'; name: string }
  | { kind: 'ask'; name: string; request: NewRequest }
  | { kind: 'invoke'; name: string; tool: string; input: JsonObject };

/** What the call's own activities run. Questions, waits and programmatic calls are handled between activities. */
export type Runnable = Extract<Want, { kind: 'step' | 'sleep' }>;
export const isRunnable = (want: Want): want is Runnable => want.kind === 'step' || want.kind === 'sleep';

// `Symbol.for`, because a config may load its own copy of this module.
export const BROKER: unique symbol = Symbol.for('perdure.broker');
export interface Brokered {
  [BROKER]: (
    name: string,
    tool: string,
    input: unknown,
  ) => Promise<EventOf<'effect_result'> & { contents: FileContents }>;
}

export const WAITER: unique symbol = Symbol.for('perdure.waiter');
export interface Waiting {
  [WAITER]: {
    /** Waits, holding no worker, until a feature appends this Step's result and wakes the Run. */
    wait: (name: string) => Promise<void>;
    /** How many `retry` resolutions the call has had. */
    generation: number;
  };
}

/** One execution of a durable handler from its top, as the handler's `ctx` sees it. */
export interface Entry {
  call(): CallState;
  /** Resolves once the log holds the answer. For all but the entry's own Step, it never does. */
  want(want: Want): Promise<void>;
  /** Ends the call with a mistake in the handler, which its `catch` must not swallow. */
  fault(error: unknown): Promise<never>;
}

const runningStep = new AsyncLocalStorage<{ entry: Entry; name: string }>();

const StepOptionsShape = z
  .strictObject({ retry: RetryPolicy.optional(), timeout: HandlerTimeout.optional() })
  .default({});

/** The API checks only a JSON Schema. An answer that the rest of the schema refuses is asked for again. */
async function answerTo<Answer>(
  entry: Entry,
  want: Extract<Want, { kind: 'ask' }>,
  schema: z.ZodType<Answer>,
) {
  let { request } = want;
  for (let refusals = 1; ; refusals++) {
    const id = requestIdOf(entry.call().id, request.question);
    const response = entry.call().requests.find((each) => each.id === id)?.response;
    if (!response) return entry.want({ ...want, request }) as Promise<never>;
    if (response.expired) throw new ToolError('Nobody answered in time');
    const parsed = await parseFromJson(schema, response.payload);
    if (parsed.success) return parsed.data;
    const problem = describeIssues(parsed.error);
    request = {
      ...want.request,
      question: `ask-again/${refusals}/${want.name}`,
      about: `That answer cannot be used: ${problem}\n\n${want.request.about}`,
    };
  }
}

/** `step`, `sleep` and `ask`: each gives what the log holds, or suspends the handler until it does. */
export function durableOperations(
  tool: ResolvedTool,
  entry: Entry,
  contents: FileContents,
): Pick<DurableToolContext, 'step' | 'sleep' | 'ask'> & Brokered & Waiting {
  const used = new Set<string>();
  const sleeps = new Map<string, number>();

  // Branches reach their sleeps in any order, so a written duration is part of the name. A number is not:
  // worked out from the clock, it differs on each entry.
  function nextSleep(duration: Duration): string {
    const stem = typeof duration === 'string' ? `sleep ${duration.trim()}` : 'sleep';
    sleeps.set(stem, (sleeps.get(stem) ?? 0) + 1);
    return `${stem} #${sleeps.get(stem)}`;
  }

  function declare<Wanted extends Want>(describe: () => Wanted): Promise<Wanted> {
    const outer = runningStep.getStore();
    // A Step inside a Step would hang: each entry into the handler runs only one.
    if (outer?.entry === entry)
      return Promise.reject(
        new ToolError(`step, sleep and ask cannot be used inside the Step "${outer.name}"`),
      );
    try {
      const want = describe();
      checked('The name of a Step', Key, want.name);
      if (used.has(want.name)) throw new Error(`The Step name "${want.name}" is used twice in one call`);
      if (used.add(want.name).size > MAX_STEPS) throw new Error(`A call may have at most ${MAX_STEPS} Steps`);
      return Promise.resolve(want);
    } catch (error) {
      return entry.fault(error);
    }
  }

  async function recorded(want: Want): Promise<EventOf<'effect_result'>> {
    if (!workOf(entry.call(), want.name).result) await entry.want(want);
    const result = workOf(entry.call(), want.name).result!;
    // A staff tool's refusal may end the call that invoked it, whose result a customer can read.
    const Refusal = want.kind === 'invoke' && isStaffStream(result.stream) ? PrivateToolError : ToolError;
    if (result.error !== null) throw new (result.definite ? Refusal : Error)(result.error);
    return structuredClone(result);
  }

  return {
    step: (name, work, options) =>
      declare(() => {
        const { retry = tool.retry ?? DEFAULT_RETRY, timeout = tool.timeout } = checked(
          `Step "${name}"`,
          StepOptionsShape,
          options,
        );
        const marked: Step['work'] = (step) => runningStep.run({ entry, name }, work, step);
        return { kind: 'step', name, retry, timeoutMs: timeout, work: marked };
      })
        .then(recorded)
        .then(({ data }) => data as never),

    [BROKER]: (name, tool, input) =>
      declare(() => ({
        kind: 'invoke',
        name,
        tool,
        input: checked(`The input of "${name}"`, JsonRecord, resultJson(input)),
      }))
        .then(recorded)
        .then((result) => ({ ...result, contents })),

    [WAITER]: {
      generation: entry.call().generation,
      async wait(name) {
        await recorded(await declare(() => ({ kind: 'wait', name })));
      },
    },

    async sleep(duration, name) {
      const want = await declare(() => ({
        kind: 'sleep',
        name: name ?? nextSleep(duration),
        ms: checked('sleep', Milliseconds, typeof duration === 'number' ? Math.max(duration, 0) : duration),
      }));
      await recorded(want);
    },

    async ask(name, { about, answer, expiresIn, role, blocking }) {
      const want = await declare(() => ({
        kind: 'ask',
        name,
        request: {
          question: `ask/${name}`,
          kind: 'clarification',
          about,
          expects: jsonSchemaOf(`Question "${name}"`, answer),
          expiresInMs: checked(`Question "${name}": expiresIn`, PositiveMilliseconds.optional(), expiresIn),
          role: checked(`Question "${name}": role`, AnsweringRole.optional(), role),
          blocking,
        },
      }));
      return answerTo(entry, want, answer);
    },
  };
}
