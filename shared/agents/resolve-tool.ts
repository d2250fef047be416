import { z } from 'zod';
import { aFunction, aSchema, checked, configError, jsonSchemaOf } from '../schemas/checks.js';
import { millisecondsUpTo, PositiveMilliseconds } from '../duration.js';
import { AnsweringRole, Name } from '../identity.js';
import { isJsonObject, JsonRecord, partOf, type JsonObject } from '../json.js';
import { hasNaming } from '../citations/naming-arguments.js';
import { clientAnswerWith } from '../tools/client-answer.js';
import { objectIn } from '../schemas/schema-walk.js';
import type { ToolDeclaration } from '../models/model-call.js';
import { RetryPolicy } from '../policy/retry-policy.js';
import { Delegation } from './delegation.js';
import type { AnyTool, DurableToolContext, Resolution, ToolContext } from '../tools/tool.js';
import { memoized } from '../collections.js';
import { Audience } from '../audience.js';

const hook = <Result>() => aFunction<(input: unknown, ctx: ToolContext) => Result | Promise<Result>>();

export const HandlerTimeout = millisecondsUpTo('7 days');

const Approval = z.preprocess(
  (approval) =>
    approval === true ? {} : typeof approval === 'function' ? { when: approval } : approval || undefined,
  z
    .strictObject({
      when: hook<boolean>().optional(),
      about: aFunction<(input: unknown) => string>().optional(),
      expiresIn: PositiveMilliseconds.optional(),
      byRequester: z.boolean().default(true),
      editable: z.array(z.string()).default([]),
      role: AnsweringRole.optional(),
      blocking: z.boolean().default(true),
    })
    .optional(),
);

const ToolShape = z
  .strictObject({
    kind: z.literal('tool', 'Expected a tool made by defineTool'),
    name: Name,
    description: z.string(),
    input: aSchema,
    /** What the model is shown in place of `input`'s own JSON Schema. For tools that another system describes. */
    inputSchema: JsonRecord.optional(),
    output: aSchema.optional(),
    /** For a tool whose one question is known in advance: what the API checks an answer against. */
    answer: aSchema.optional(),
    execution: z.enum(['readonly', 'idempotent', 'ordinary', 'durable']).default('ordinary'),
    version: z.string().min(1).default('1'),
    audience: Audience.optional(),
    /** Its arguments or results repeat what the model knows, so they have the same audience as its reasoning. */
    showsContext: z.boolean().optional(),
    /** It touches nothing but its own Thread's log, so a replay runs it. */
    selfContained: z.boolean().optional(),
    approval: Approval.optional(),
    timeout: HandlerTimeout.default(60_000),
    retry: RetryPolicy.optional(),
    onError: z.enum(['report', 'fail', 'unknown']).optional(),
    businessKey: hook<string>().optional(),
    shareResult: z.boolean().default(false),
    reconcile: hook<Resolution | undefined>().optional(),
    /** For a call that is suspended while another system works on it: asks that system to stop. */
    cancel: hook<void>().optional(),
    delegation: Delegation.optional(),
    /** For a Hand-off's tool, the id of the agent that gets the conversation. */
    handsTo: z.string().optional(),
    /** A tool that is not pinned is exposed only while it is selected. */
    pinned: z.boolean().default(true),
    /** For a tool in a catalogue, the tool whose search selects it. */
    foundBy: z.string().optional(),
    /** Its arguments are text for the caller, which the output guard has yet to read. */
    writesForCaller: z.boolean().optional(),
    /** It works in a folder that has the Thread's uploads, so its agent takes files that no model can read. */
    hasUploads: z.boolean().optional(),
    /** It reads the Thread's PDFs and text files, so a prompt only names them. */
    readsFiles: z.boolean().optional(),
    /** A batch's calls of the tools that share this name run one at a time, in the order asked. */
    sequence: z.string().optional(),
    expiresIn: PositiveMilliseconds.optional(),
    run: aFunction<(input: unknown, ctx: ToolContext | DurableToolContext) => unknown>(),
  })
  .superRefine((tool, ctx) => {
    const refuse = (field: string, message: string) =>
      ctx.addIssue({ code: 'custom', path: [field], message });
    if (tool.execution === 'ordinary' && tool.retry && tool.retry.maximumAttempts > 1)
      refuse('retry', 'An ordinary tool never runs twice. If it safely can, set execution to "idempotent"');
    if (tool.shareResult && !tool.businessKey) refuse('shareResult', 'Only a businessKey shares a result');
    if (tool.execution !== 'readonly') return;
    if (tool.businessKey) refuse('businessKey', 'A readonly tool has no effect to key');
    if (tool.reconcile) refuse('reconcile', 'A readonly tool has no effect to reconcile');
    if (tool.onError === 'unknown') refuse('onError', 'A readonly tool has no effect to be unsure of');
  })
  .transform((tool) => ({
    ...tool,
    delegation: tool.delegation && { ...tool.delegation, audience: tool.audience },
    onError: tool.onError ?? (tool.execution === 'readonly' ? 'report' : 'unknown'),
  }));

/** A tool that has been checked, with its defaults filled in. */
export type ResolvedTool = z.output<typeof ToolShape> & {
  declaration: ToolDeclaration;
  /** Set for a Client Tool. */
  client?: { expects: JsonObject; expiresIn: number };
};

/** Long enough for a person to confirm something, and a closed tab does not hold its Thread for good. */
const CLIENT_EXPIRY_MS = 15 * 60_000;

const HANDLER_OPTIONS = [
  'execution',
  'timeout',
  'retry',
  'onError',
  'businessKey',
  'shareResult',
  'reconcile',
];

function noHandler(): never {
  throw new Error("A Client Tool runs in the caller's app");
}

/** `run: undefined` is a mistake, such as a wrong import, so only a tool without the key is a Client Tool. */
function readTool(subject: string, definition: AnyTool): Omit<ResolvedTool, 'declaration'> {
  if (!isJsonObject(definition) || 'run' in definition) {
    const tool = checked(subject, ToolShape, definition);
    if (tool.expiresIn) throw configError(subject, 'expiresIn: Only for a tool with no `run`. See `timeout`');
    return tool;
  }
  const option = HANDLER_OPTIONS.find((name) => name in definition);
  if (option)
    throw configError(subject, `${option}: Needs \`run\`. A tool without it runs in the caller's app`);
  const tool = checked(subject, ToolShape, { ...definition, run: noHandler });
  if (tool.audience)
    throw configError(subject, "audience: Needs `run`. The caller's app sees a call that it runs");
  const expects = jsonSchemaOf(`${subject}: output`, clientAnswerWith(tool.output ?? z.unknown()));
  return { ...tool, client: { expects, expiresIn: tool.expiresIn ?? CLIENT_EXPIRY_MS } };
}

function checkEditable(subject: string, declaration: ToolDeclaration, editable: string[]): void {
  for (const name of editable) {
    const field = partOf(declaration.inputSchema.properties, name);
    const refuse = (why: string) => configError(subject, `approval.editable: "${name}" ${why}`);
    if (field === undefined) throw refuse('is no field of `input`');
    if (hasNaming({ ...declaration, inputSchema: objectIn(field) }))
      throw refuse('holds an element number or a result handle, which only the model can give');
  }
}

export const resolveTool = memoized((definition: AnyTool): ResolvedTool => {
  const subject = `tool ${JSON.stringify((definition as AnyTool | undefined)?.name)}`;
  const tool = readTool(subject, definition);
  const inputSchema = tool.inputSchema ?? jsonSchemaOf(`${subject}: input`, tool.input);
  if (inputSchema.type !== 'object') throw configError(subject, 'input: Providers need a z.object() here');
  const declaration = { name: tool.name, description: tool.description, inputSchema };
  checkEditable(subject, declaration, tool.approval?.editable ?? []);
  return { ...tool, declaration };
});

/** A pending call runs only under the contract that its tool had when the model asked for it. */
export const contractOf = (tool: ResolvedTool): string => `version ${tool.version}, ${tool.execution}`;
