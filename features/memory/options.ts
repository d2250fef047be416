import type { EmbeddingModel, LanguageModel } from 'ai';
import { z } from 'zod';
import { aModel } from '../../shared/agents/resolve-agent.js';
import { PositiveMilliseconds, type Duration } from '../../shared/duration.js';
import type { Caller } from '../../shared/identity.js';
import { JsonRecord, type JsonObject } from '../../shared/json.js';
import { RetryPolicy, type RetryOptions } from '../../shared/policy/retry-policy.js';
import { aFunction, aSchema } from '../../shared/schemas/checks.js';
import { PASSAGE_BYTES } from '../../shared/passages/split.js';
import type { TextFormat } from '../../shared/passages/layout.js';

/** `agentId` and `threadId` are set in a Run and in an Activity processor, and not over HTTP. */
export interface MemoryCaller extends Caller {
  agentId?: string;
  threadId?: string;
}

export interface MemoryGrant<Identity = unknown> {
  /** Which of the tenant's namespaces the caller gets. */
  identity: Identity;
  /** The caller sees documents with these labels, and writes under the first. Default `['default']`. */
  scopes?: readonly string[];
  /** Default `false`. */
  write?: boolean;
}

export interface Finding<Value> {
  value: Value;
  /** The words of the source that support it. A finding whose quote is not there is dropped. */
  quote: string;
}

export interface RememberingOptions<Value> {
  /** Checks each finding's value. Default: a string. */
  proposal?: z.ZodType<Value>;
  /** Default: one call of `model`, which gives strings. */
  extract?: (
    source: { text: string },
    ctx: MemoryCaller & { signal: AbortSignal },
  ) => Finding<NoInfer<Value>>[] | Promise<Finding<NoInfer<Value>>[]>;
  /** A finding as a line, or null to leave it out. Called again if the target changes. Default: as text. */
  render?: (value: Value, target: { text: string }) => string | null;
  /** For the default `extract`. Default: the config's model. */
  model?: LanguageModel;
  /** Tells the default `extract` what to keep. */
  instructions?: string;
  /** For one try of `extract`. Default 2 minutes. */
  timeout?: Duration;
  retry?: RetryOptions;
}

export interface SemanticOptions {
  model: EmbeddingModel;
  /** Passed to the model, such as `{ openai: { dimensions: 256 } }`. */
  providerOptions?: Record<string, JsonObject>;
  /** The longest passage that gets one vector. Default 1,000. */
  passageBytes?: number;
  /** The least cosine similarity of a hit. What suits depends on the model. Default 0.2. */
  minSimilarity?: number;
}

/** The caller, with what `access` has granted it. */
export interface MemoryStoreContext<Identity = unknown> extends MemoryCaller {
  identity: Identity;
  scopes: readonly string[];
  signal: AbortSignal;
}

export interface StoreMatch {
  id: string | number;
  /** The revision that the index has. */
  revision?: string | number | null;
  /** The chunk that matched. It only says where to look in the document, and is never shown. */
  text?: string | null;
}

export interface StoreDocument {
  text: string;
  revision?: string | number | null;
  title?: string | null;
  url?: string | null;
  updatedAt?: Date | string | null;
  /** Only a caller who holds this scope sees it. Default: any caller. */
  scope?: string | null;
  metadata?: JsonObject | null;
  /** Default `markdown`. */
  format?: TextFormat;
}

type Given<Value> = Value | Promise<Value>;

/** Documents that the application keeps. */
export interface MemoryStore<Identity = unknown> {
  /** The best matches first. It only ranks, so its index may be out of date. */
  search(query: string, ctx: MemoryStoreContext<Identity> & { limit: number }): Given<readonly StoreMatch[]>;
  /** The document as it is now. Return nothing if it is gone, or if this caller may not read it. */
  read(id: string, ctx: MemoryStoreContext<Identity>): Given<StoreDocument | null | undefined>;
}

export interface MemoryDefinition<Identity = string, Value = string> {
  name: string;
  /** Each version is a namespace of its own, which starts empty. Default 1. */
  version?: number;
  /** Tells the model what it holds. */
  description?: string;
  /** Checks the identity that `access` gives. Default: a string. */
  identity?: z.ZodType<Identity>;
  /** Return `false` to refuse. Default: each principal reads and writes a namespace of its own. */
  access?: (caller: MemoryCaller) => MemoryGrant<Identity> | false | Promise<MemoryGrant<Identity> | false>;
  /** Recalls from the application's own documents, and stores none. It needs `access`. */
  store?: MemoryStore<NoInfer<Identity>>;
  semantic?: SemanticOptions;
  remembering?: RememberingOptions<Value>;
}

export interface Memory {
  readonly kind: 'memory';
  readonly name: string;
  readonly description?: string;
  readonly store?: object;
}

export function defineMemory<Identity = string, Value = string>(
  definition: MemoryDefinition<Identity, Value>,
): Memory {
  return Object.freeze({ ...definition, kind: 'memory' });
}

type Hook<Name extends 'extract' | 'render'> = NonNullable<RememberingOptions<unknown>[Name]>;

const anEmbeddingModel = z.custom<EmbeddingModel>(
  (model) => typeof model === 'string' || 'doEmbed' in Object(model),
  'Expected an AI SDK embedding model',
);

export const ResolvedMemory = z
  .strictObject({
    kind: z.literal('memory', 'Expected a memory made by defineMemory'),
    // Shorter than a tool's name, which it is the start of.
    name: z.string().regex(/^[\w-]{1,48}$/, 'Must be 1 to 48 letters, digits, "_" or "-"'),
    version: z.int().min(1).default(1),
    description: z.string().default(''),
    identity: aSchema.default(() => z.string().min(1)),
    access: aFunction<NonNullable<MemoryDefinition<unknown>['access']>>().optional(),
    // Kept as it is, since it may be an instance whose methods use `this`.
    store: z
      .custom<MemoryStore>(
        (store) =>
          ['search', 'read'].every((method) => typeof (Object(store) as JsonObject)[method] === 'function'),
        'Expected an object with the functions `search` and `read`',
      )
      .optional(),
    semantic: z
      .strictObject({
        model: anEmbeddingModel,
        providerOptions: z.record(z.string(), JsonRecord).optional(),
        passageBytes: z.int().min(100).max(20_000).default(PASSAGE_BYTES),
        minSimilarity: z.number().min(-1).max(1).default(0.2),
      })
      .optional(),
    remembering: z
      .strictObject({
        proposal: aSchema.default(() => z.string()),
        extract: aFunction<Hook<'extract'>>().optional(),
        render: aFunction<Hook<'render'>>().optional(),
        model: aModel.optional(),
        instructions: z.string().optional(),
        timeout: PositiveMilliseconds.default(120_000),
        retry: RetryPolicy.prefault({}),
      })
      .prefault({}),
  })
  .refine(({ store, access }) => !store || access, {
    path: ['access'],
    message:
      'A memory with a `store` must say who may use it, as in `access: ({ tenant }) => ({ identity: tenant })`',
  })
  .refine(({ store, semantic }) => !(store && semantic), {
    path: ['semantic'],
    message: "A memory with a `store` is searched by that store's `search` alone",
  });
export type ResolvedMemory = z.output<typeof ResolvedMemory>;
export type Semantic = NonNullable<ResolvedMemory['semantic']>;

/** What stored rows name their definition by. */
export const definitionOf = ({ name, version }: ResolvedMemory): string => `${name}@${version}`;
