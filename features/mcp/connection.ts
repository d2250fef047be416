import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ElicitResult, Progress, RequestOptions, Tool } from '@modelcontextprotocol/client';
import type { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { z } from 'zod';
import { partOf, type JsonObject } from '../../shared/json.js';
import { clip } from '../../shared/text.js';
import { withTimeLimit } from '../../shared/time-limit.js';
import { CANCELLED } from './elicitation.js';
import { failureOf, McpFailure } from './failure.js';
import { listTools, MAX_PAGES, type ListedTool, type Listing } from './list-tools.js';
import type { Target } from './options.js';
import type { Redact } from './redact.js';
import {
  startError,
  tooLarge,
  transportTo,
  type Bearer,
  type Sdk,
  type ServerTransport,
} from './transport.js';
import { watched } from './watch-reply.js';

export interface CallOptions {
  signal: AbortSignal;
  threadId?: string;
  onprogress?: (progress: Progress) => void;
  /** For a server of revision 2025-11-25, which asks while the request is open. */
  onElicit?: (params: unknown, withdrawn: AbortSignal) => Promise<JsonObject>;
}

export interface CallParams {
  arguments: JsonObject;
  requestState?: string;
  inputResponses?: JsonObject;
}

/** For the handshake, and again for the whole list. `npx` may have a package to fetch first. */
const SETUP_MS = 60_000;
/** A server without sessions has no way to say that its list has changed. */
const LIST_FRESH_MS = 60_000;
const GOODBYE_MS = 2000;
/** The SDK gives a program 2 s after the end of its input, and 2 s after SIGTERM. */
const EXIT_MS = 5000;
const KEPT_OUTPUT = 16_384;
const DETAIL_LENGTH = 2000;

const atMost = (ms: number, work: Promise<unknown> | undefined) =>
  Promise.race([work?.catch(() => {}), sleep(ms, undefined, { ref: false })]);

/** An older program may ignore the question for its revision, rather than refuse it. */
const PROBE_MS = 15_000;
const Anything = z.looseObject({});

/** The SDK would write to the console, and may quote a server. */
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

/** Over HTTP, a server's question arrives in the context of the request that it is about. */
const currentRequest = new AsyncLocalStorage<CallOptions>();

/** One session with a server. Once it is `spent` it takes no new work, and it is never opened again. */
export class Connection {
  spent = false;
  /** Whether it has ever listed its tools. */
  proven = false;
  private client!: Client;
  private tasks!: TasksClientExtension;
  private ended?: Promise<void>;
  private readonly requests = new Set<CallOptions>();
  private transport?: ServerTransport;
  private handshake?: Promise<void>;
  private listing?: { tools: Promise<Listing>; staleAt: number };
  private closing?: Promise<void>;
  private overflowed = false;
  private output = '';

  constructor(
    private readonly sdk: Sdk,
    private readonly server: { target: Target; elicits: boolean; bearer?: Bearer },
    private readonly redact: Redact,
  ) {
    this.renewClient();
  }

  /** Whatever goes wrong here, no tool has been called. */
  tools(): Promise<Listing> {
    if (this.listing && Date.now() < this.listing.staleAt) return this.listing.tools;
    const listing = { tools: this.list(), staleAt: Infinity };
    void listing.tools.then(
      () => {
        listing.staleAt = Date.now() + LIST_FRESH_MS;
      },
      () => {
        this.spent = true;
      },
    );
    this.listing = listing;
    return listing.tools;
  }

  get holdsState(): boolean {
    return this.isProgram || this.transport?.sessionId !== undefined;
  }

  /** The server's answer as it came: a result, a demand for input, or a task. */
  call(
    { name, inputSchema, needsTask }: ListedTool,
    params: CallParams,
    options: CallOptions,
  ): Promise<unknown> {
    if (!this.isModern) return this.callLegacy({ name, needsTask }, params, options);
    // With no output schema: the SDK would turn a result that breaks it into an error like a refusal's.
    const toolDefinition = { name, inputSchema } as Tool;
    return this.exchange(options, async (terms) => {
      const manual = { ...terms, toolDefinition, allowInputRequired: true };
      const outcome = await this.tasks.callTool({ name, ...params }, manual);
      return outcome.kind === 'task' ? outcome.task : outcome.result;
    });
  }

  send(method: string, params: Record<string, unknown>, options: CallOptions): Promise<unknown> {
    return this.exchange(options, (terms) => this.client.request({ method, params }, Anything, terms));
  }

  /** Resolves once the session has been given up, or the program has ended. */
  close(): Promise<void> {
    this.spent = true;
    this.closing ??= this.sayGoodbye();
    return this.closing;
  }

  /** Not `client.callTool`, which loses a result with one block that it does not know. */
  private async callLegacy(
    { name, needsTask }: Pick<ListedTool, 'name' | 'needsTask'>,
    given: CallParams,
    options: CallOptions,
  ) {
    // This revision has no way to tell the server, which would only give its link again.
    if (Object.values(given.inputResponses ?? {}).some((response) => partOf(response, 'action') !== 'accept'))
      throw new McpFailure('refused', 'the user did not open the link that it needs');
    const params = { name, arguments: given.arguments, ...(needsTask && { task: {} }) };
    return this.exchange(options, (terms) =>
      this.client.request({ method: 'tools/call', params }, Anything, terms).catch((error: unknown) => {
        if (!(error instanceof this.sdk.UrlElicitationRequiredError)) throw error;
        const links = error.elicitations.map(
          (link, index) => [index, { method: 'elicitation/create', params: link }] as const,
        );
        return { resultType: 'input_required', inputRequests: Object.fromEntries(links) };
      }),
    );
  }

  private get isProgram(): boolean {
    return !('url' in this.server.target);
  }

  private get isModern(): boolean {
    return this.client.getProtocolEra() === 'modern';
  }

  /** The request that a server's question is about. Where that is unclear, it must at least be clear whom to ask. */
  private askedAbout(): CallOptions | undefined {
    const current = currentRequest.getStore();
    if (current && this.requests.has(current)) return current;
    const open = [...this.requests].filter(({ onElicit }) => onElicit);
    return new Set(open.map(({ threadId }) => threadId)).size === 1 ? open.at(-1) : undefined;
  }

  private async sayGoodbye(): Promise<void> {
    const { transport } = this;
    if (!transport) return;
    await atMost(GOODBYE_MS, transport.terminateSession?.());
    // The client has no transport until the server's revision is known.
    await atMost(
      EXIT_MS,
      this.client.transport ? Promise.all([this.client.close(), this.ended]) : transport.close(),
    );
  }

  private async list(): Promise<Listing> {
    try {
      this.handshake ??= this.connect();
      await this.handshake;
      const tools = await withTimeLimit(SETUP_MS, undefined, (signal) =>
        listTools((cursor) => this.readPage(cursor, signal), this.redact),
      );
      this.proven = true;
      return tools;
    } catch (error) {
      const { message, detail, challenge } = this.explain(error);
      const output = this.redact(this.output).slice(-DETAIL_LENGTH).trim();
      throw (
        startError(this.server.target, error) ??
        new McpFailure(challenge ? 'refused' : 'unsent', message, `${detail}\n${output}`.trim(), {
          challenge,
        })
      );
    }
  }

  /** Revision 2026-07-28 wants tools with bad header declarations left out, which only the SDK's own listing does. */
  private readPage(cursor: string | undefined, signal: AbortSignal): Promise<Record<string, unknown>> {
    return watched(
      { signal },
      (terms) =>
        this.isModern && !this.holdsState
          ? this.client.listTools(undefined, { ...terms, cacheMode: 'bypass' })
          : this.client.request({ method: 'tools/list', params: { cursor } }, Anything, terms),
      this.isModern,
    );
  }

  /** The SDK's own time-out leaves out the notification that ends the handshake. */
  private async connect(): Promise<void> {
    const timer = setTimeout(() => void this.close(), SETUP_MS + GOODBYE_MS);
    try {
      await this.negotiate();
    } catch (error) {
      if (this.closing || !this.mayBeOlder(error)) throw error;
      await this.transport?.close();
      this.renewClient();
      this.output = '';
      if (this.spent) throw error;
      await this.client.connect(this.newTransport(), { timeout: SETUP_MS, prior: { kind: 'legacy' } });
    } finally {
      clearTimeout(timer);
    }
    this.ended = new Promise((resolve) => {
      this.client.onclose = () => {
        this.spent = true;
        resolve();
      };
    });
  }

  /** Asks for the server's revision, and connects. A program that stays silent is ended, as the question may have broken it. */
  private async negotiate(): Promise<void> {
    const transport = this.newTransport();
    const timer = setTimeout(() => {
      if (this.isProgram && !this.client.transport) void transport.close();
    }, PROBE_MS);
    await this.client.connect(transport, { timeout: SETUP_MS }).finally(() => clearTimeout(timer));
  }

  /** Asked for its revision, an older server may answer with HTTP 500 or a page, and an older program may exit. */
  private mayBeOlder(error: unknown): boolean {
    if (this.isProgram) return !startError(this.server.target, error);
    return (
      (error as { code?: unknown }).code === 'ERA_NEGOTIATION_FAILED' && !failureOf(error, false).challenge
    );
  }

  private renewClient(): void {
    const { sdk, server } = this;
    this.tasks = new sdk.TasksClientExtension();
    this.client = new sdk.Client(
      { name: 'perdure', version: '1' },
      {
        capabilities: server.elicits ? { elicitation: { form: {}, url: {} } } : {},
        extensions: [this.tasks],
        versionNegotiation: { mode: 'auto', probe: { timeoutMs: this.isProgram ? SETUP_MS : PROBE_MS } },
        listMaxPages: MAX_PAGES,
        logger: SILENT,
      },
    );
    if (server.elicits)
      this.client.setRequestHandler('elicitation/create', async ({ params }, { mcpReq }) => {
        const answer = await this.askedAbout()?.onElicit?.(params, mcpReq.signal);
        return (answer ?? CANCELLED) as ElicitResult;
      });
    this.client.setNotificationHandler('notifications/tools/list_changed', () => {
      this.listing = undefined;
    });
    this.client.onerror = ({ message }) => {
      if (message.startsWith('ReadBuffer exceeded')) {
        this.spent = true;
        this.overflowed = true;
      }
    };
  }

  private newTransport(): ServerTransport {
    const onOutput = (text: string) => {
      this.output = (this.output + text).slice(-KEPT_OUTPUT);
    };
    this.transport = transportTo(this.sdk, this.server.target, { bearer: this.server.bearer, onOutput });
    return this.transport;
  }

  private async exchange(options: CallOptions, send: (terms: RequestOptions) => Promise<unknown>) {
    if (this.spent) throw new McpFailure('unsent', 'its connection closed');
    this.requests.add(options);
    try {
      return await currentRequest.run(options, () => watched(options, send));
    } catch (error) {
      const failure = this.explain(error);
      if (failure.fate === 'unsent') this.spent = true;
      throw failure;
    } finally {
      this.requests.delete(options);
    }
  }

  private explain(error: unknown): McpFailure {
    const hasSession = this.transport?.sessionId !== undefined;
    const { fate, message, detail, more } = this.overflowed ? tooLarge() : failureOf(error, hasSession);
    return new McpFailure(fate, message, clip(this.redact(detail), DETAIL_LENGTH), more);
  }
}
