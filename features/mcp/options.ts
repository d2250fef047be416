import { z } from 'zod';
import { isLoopback } from '../../api/http/local-only.js';
import { HandlerTimeout } from '../../shared/agents/resolve-tool.js';
import { MAX_TIMER_MS, PositiveMilliseconds, type Duration } from '../../shared/duration.js';
import { AnsweringRole } from '../../shared/identity.js';
import type { JsonObject } from '../../shared/json.js';
import { aFunction, checked, configError, HttpUrl } from '../../shared/schemas/checks.js';
import type { ApprovalOptions, Question, RunContext, ToolContext } from '../../shared/tools/tool.js';

/** An entry that is undefined is left out. */
type Values = Record<string, string | undefined>;

/** A function is called in every Attempt. Give equal values for as long as they hold: new ones connect anew. */
type ValuesOfRun = Values | ((ctx: RunContext) => Values | Promise<Values>);

/** `tool` is the server's own name for it. */
type NeedsApproval = (
  call: { tool: string; input: JsonObject },
  ctx: ToolContext,
) => boolean | Promise<boolean>;

type ApprovalTerms = Pick<
  ApprovalOptions<unknown, unknown>,
  'expiresIn' | 'byRequester' | 'role' | 'blocking'
>;

interface CommonOptions {
  /** What the tools' names start with. */
  name: string;
  /** Which tools to offer, by the server's own names. Default: all. */
  tools?: readonly string[] | ((tool: string) => boolean);
  /** Which calls wait for approval: all, those of the listed tools, or those that a function picks. */
  approval?:
    | boolean
    | readonly string[]
    | NeedsApproval
    | ({ when?: readonly string[] | NeedsApproval } & ApprovalTerms);
  /** Believes `readOnlyHint` and `idempotentHint`, so that such tools may run twice. Default `false`. */
  trustHints?: boolean;
  /** A result with `isError` means that nothing happened, so the model reads it. By default it may hide an effect. */
  onError?: 'report';
  /** The server keeps nothing of one call for the next, so a tenant's principals may share a connection. Default `false`. */
  stateless?: boolean;
  /** For one call. Default 60 s. */
  timeout?: Duration;
  /** For a call that its server runs as a task, from start to end. Default 7 days. */
  taskTimeout?: Duration;
  /** The terms on which a server's questions are asked, as clarifications. `false` tells it that nobody can answer. */
  elicitation?: boolean | Pick<Question<unknown>, 'expiresIn' | 'role' | 'blocking'>;
  /** A connection that is unused for this long is closed. Default 5 minutes. */
  idleTimeout?: Duration;
}

interface ProgramOptions {
  /** A program that speaks MCP on its standard input and output. No shell is involved. */
  command: string;
  args?: readonly string[];
  /** Added to the few variables that it inherits, such as `PATH` and `HOME`. */
  env?: ValuesOfRun;
  cwd?: string;
}

interface OAuthClientOptions extends Pick<Question<unknown>, 'expiresIn' | 'blocking'> {
  /** What the server is for. The model reads it until the server's tools can be listed. */
  description?: string;
  /** Scopes to ask for, with spaces between them, beside those that the server demands. Default: all that it lists. */
  scope?: string;
  /** A client that you have registered. Default: one is registered for each account. */
  clientId?: string;
  clientSecret?: string;
  /** The only authorization server that may be used. Required with `clientSecret`. */
  issuer?: string;
  /** Where you host a Client ID Metadata Document, for authorization servers that take one. */
  clientMetadataUrl?: string;
}

interface EndpointOptions {
  /** A Streamable HTTP endpoint. */
  url: string | URL;
  headers?: ValuesOfRun;
  /** Each principal connects their own account. It needs `oauth` in the config. */
  oauth?: boolean | OAuthClientOptions;
}

export type McpToolkitOptions = CommonOptions & (ProgramOptions | EndpointOptions);

/** A server, with one Run's credentials filled in. */
export type Target =
  | { command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { url: string; headers: Record<string, string> };

const valuesOf = (name: z.ZodString, value: z.ZodString) =>
  z
    .record(name, value.optional())
    .transform(
      (all) =>
        Object.fromEntries(Object.entries(all).filter(([, each]) => each !== undefined)) as Record<
          string,
          string
        >,
    );

// Checked here, because the errors of `spawn` and `fetch` quote the value.
const Argument = z.string().refine((text) => !text.includes('\0'), 'Must not hold a NUL character');
const Env = valuesOf(z.string(), Argument);
const Headers = valuesOf(
  z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
  z
    .string()
    .trim()
    .regex(/^[\t -~]*$/, 'Must be one line of ASCII'),
);

const aValuesOfRun = z.custom<ValuesOfRun>(
  (given) => Object(given) === given,
  'Expected an object or a function',
);
const namesOr = <Fn>() =>
  z.union([z.array(z.string()), aFunction<Fn>()], 'Expected a list of names, or a function').optional();

const waiting = { expiresIn: PositiveMilliseconds.optional(), blocking: z.boolean().optional() };
const Text = z.string().trim().min(1).optional();

const OAuthClient = z
  .strictObject({
    ...waiting,
    description: Text,
    scope: Text,
    clientId: Text,
    clientSecret: Text,
    issuer: HttpUrl.optional(),
    clientMetadataUrl: z.url({ protocol: /^https$/, error: 'Must be an https URL' }).optional(),
  })
  .refine(({ clientSecret, clientId, issuer }) => !clientSecret || (clientId && issuer), {
    path: ['clientSecret'],
    error: 'Needs `clientId` and `issuer`, so that the server cannot have it sent elsewhere',
  });
export type OAuthClient = z.output<typeof OAuthClient>;

const common = {
  name: z.string().regex(/^[\w-]{1,32}$/, 'Must be 1 to 32 letters, digits, "_" or "-"'),
  tools: namesOr<(tool: string) => boolean>(),
  approval: z
    .preprocess(
      (given) =>
        given === true
          ? {}
          : Array.isArray(given) || typeof given === 'function'
            ? { when: given }
            : given || undefined,
      z
        .strictObject({
          when: namesOr<NeedsApproval>(),
          ...waiting,
          byRequester: z.boolean().optional(),
          role: AnsweringRole.optional(),
        })
        .optional(),
    )
    .optional(),
  trustHints: z.boolean().default(false),
  onError: z.literal('report').optional(),
  stateless: z.boolean().default(false),
  timeout: HandlerTimeout.default(60_000),
  taskTimeout: PositiveMilliseconds.prefault('7d'),
  elicitation: z
    .preprocess(
      (given) => (given === true ? {} : given),
      z.union([z.literal(false), z.strictObject({ ...waiting, role: AnsweringRole.optional() })]),
    )
    .default({}),
  idleTimeout: PositiveMilliseconds.transform((ms) => Math.min(ms, MAX_TIMER_MS)).default(300_000),
};

const Program = z.strictObject({
  ...common,
  command: z.string('Give a `command` or a `url`').trim().min(1).pipe(Argument),
  args: z.array(Argument).default([]),
  env: aValuesOfRun.default({}),
  cwd: Argument.optional(),
});

const Endpoint = z.strictObject({
  ...common,
  url: z.coerce
    .string()
    .pipe(z.url({ protocol: /^https?$/, error: 'Expected an http:// or https:// URL' }))
    .refine((url) => !URL.parse(url)?.username && !URL.parse(url)?.password, 'Put credentials in `headers`'),
  headers: aValuesOfRun.default({}),
  oauth: z
    .preprocess((given) => (given === true ? {} : given || undefined), OAuthClient.optional())
    .optional(),
});

export type Settings = z.output<typeof Program> | z.output<typeof Endpoint>;

const subjectOf = (options: unknown) => `mcpToolkit ${JSON.stringify((Object(options) as Settings).name)}`;

const isPrivateChannel = ({ protocol, hostname }: URL) => protocol === 'https:' || isLoopback(hostname);

const givenIn = (settings: Settings) => ('url' in settings ? settings.headers : settings.env);

function withValues(settings: Settings, values: Values): Target {
  const subject = subjectOf(settings);
  if ('url' in settings)
    return { url: settings.url, headers: checked(`${subject}: headers`, Headers, values) };
  const { command, args, cwd } = settings;
  return { command, args, cwd, env: checked(`${subject}: env`, Env, values) };
}

export function settingsOf(options: McpToolkitOptions): Settings {
  const settings = checked(subjectOf(options), 'url' in Object(options) ? Endpoint : Program, options);
  if ('url' in settings && settings.oauth && !isPrivateChannel(new URL(settings.url)))
    throw configError(subjectOf(options), 'url: Must be https with `oauth`, as tokens are sent to it');
  const given = givenIn(settings);
  // Fixed values are checked as the config loads.
  if (typeof given !== 'function') withValues(settings, given);
  return settings;
}

export async function targetOf(settings: Settings, ctx: RunContext): Promise<Target> {
  const given = givenIn(settings);
  return withValues(settings, typeof given === 'function' ? await given(ctx) : given);
}
