import { digestOf } from '../../shared/hash.js';
import type { Backend } from '../../store/backend.js';
import { Connection, type CallOptions, type CallParams } from './connection.js';
import { McpFailure } from './failure.js';
import type { Listing, ToolIdentity } from './list-tools.js';
import type { Target } from './options.js';
import { redactorOf, type Redact } from './redact.js';
import { loadSdk, type Bearer, type Sdk } from './transport.js';

/** Stops waiting when `signal` fires. The work goes on, as other Runs may be waiting for it too. */
export function unlessAborted<Value>(signal: AbortSignal, work: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new McpFailure('unsent', 'it was not ready in time'));
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp));
  });
}

const KEPT_TOKENS = 10;

/** One server under one set of credentials, through as many connections as it takes. */
export class ServerLink {
  /** The last list that it gave. */
  known?: Listing;
  private current?: Connection;
  /** Each connection that is not closed yet, with how many requests are on it. */
  private readonly users = new Map<Connection, number>();
  private closed = false;
  private readonly bearer?: Bearer;
  /** The OAuth tokens that it has carried lately, oldest first. */
  private tokens: string[] = [];
  private hide: Redact;

  constructor(
    private readonly sdk: Sdk,
    private readonly lease: Lease,
  ) {
    this.hide = redactorOf(lease.target);
    if (lease.grantedAt !== undefined) this.bearer = { changes: 0 };
  }

  readonly redact: Redact = (text) => this.hide(text);

  /** Whether it leads to a program or a session, which no other worker reaches. */
  get holdsState(): boolean {
    return this.current?.holdsState ?? false;
  }

  /** Sends this token from now on, unless a slow Run brings one that has been replaced. */
  carry(token: string): void {
    if (!this.bearer || this.tokens.includes(token)) return;
    this.bearer.token = token;
    this.bearer.changes++;
    this.tokens = [...this.tokens, token].slice(-KEPT_TOKENS);
    this.hide = redactorOf(this.lease.target, this.tokens);
  }

  async tools(signal: AbortSignal): Promise<Listing> {
    this.known = await this.connected(signal, (connection) => unlessAborted(signal, connection.tools()));
    return this.known;
  }

  call(tool: ToolIdentity, params: CallParams, options: CallOptions): Promise<unknown> {
    return this.connected(options.signal, async (connection) => {
      // A new connection may lead to a newer server than the one that the call was approved for.
      const listed = (await unlessAborted(options.signal, connection.tools())).get(tool.name);
      if (listed?.version !== tool.version)
        throw new McpFailure('refused', 'it has changed or removed this tool, so the call was not sent');
      return connection.call(listed, params, options);
    });
  }

  /** A request about a task. */
  send(method: string, params: Record<string, unknown>, options: CallOptions): Promise<unknown> {
    return this.connected(options.signal, async (connection) => {
      await unlessAborted(options.signal, connection.tools());
      return connection.send(method, params, options);
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.users.keys()].map((connection) => connection.close()));
  }

  /** Work that provably did not get through on an old connection gets one more try, on a new one. */
  private async connected<Result>(
    signal: AbortSignal,
    work: (connection: Connection) => Promise<Result>,
    mayResend = true,
  ): Promise<Result> {
    if (this.closed) throw new McpFailure('unsent', 'its worker is stopping');
    if (this.current?.spent) this.count(this.current, 0);
    if (!this.current || this.current.spent)
      this.current = new Connection(this.sdk, { ...this.lease, bearer: this.bearer }, this.redact);
    const connection = this.current;
    this.count(connection, 1);
    try {
      return await work(connection);
    } catch (error) {
      if (this.refusesOlderToken(error)) return this.connected(signal, work, mayResend);
      const unsent = error instanceof McpFailure && error.fate === 'unsent';
      if (!(unsent && mayResend && connection.proven && !signal.aborted)) throw error;
    } finally {
      this.count(connection, -1);
    }
    return this.connected(signal, work, false);
  }

  /** Runs share a handshake and a listing, so one with a new token may get the refusal of the token before. */
  private refusesOlderToken(error: unknown): boolean {
    const challenge = error instanceof McpFailure ? error.challenge : undefined;
    return challenge !== undefined && challenge.sentAfter !== this.bearer?.changes;
  }

  /** A spent connection stays open for the requests that are on it: closing would lose their answers. */
  private count(connection: Connection, change: number): void {
    const users = (this.users.get(connection) ?? 0) + change;
    this.users.set(connection, users);
    if (users === 0 && connection.spent) void connection.close().then(() => this.users.delete(connection));
  }
}

/** A session or a process holds state, so the same credentials are not enough to share a link. */
export interface Lease {
  tenant: string;
  /** Null if the tenant's principals share the link. */
  principalId: string | null;
  name: string;
  target: Target;
  idleTimeout: number;
  /** Whether the server may ask a person. */
  elicits: boolean;
  /** With OAuth: when the principal gave their consent, or null if they have not. */
  grantedAt?: string | null;
}

const MAX_IDLE_LINKS = 64;

/** A worker's links to MCP servers. */
class Pool {
  private readonly links = new Map<string, { link: ServerLink; users: number }>();
  /** The timers of the links that nobody uses, the longest idle first. */
  private readonly idle = new Map<string, NodeJS.Timeout>();
  private readonly closing = new Set<Promise<void>>();
  private closed = false;

  async use<Result>(lease: Lease, work: (link: ServerLink) => Promise<Result>): Promise<Result> {
    const sdk = await loadSdk();
    if (this.closed) throw new McpFailure('unsent', 'its worker is stopping');
    const key = digestOf(lease);
    const entry = this.links.get(key) ?? { link: new ServerLink(sdk, lease), users: 0 };
    this.links.set(key, entry);
    this.wake(key);
    entry.users++;
    try {
      return await work(entry.link);
    } finally {
      entry.users--;
      if (entry.users === 0 && !this.closed) this.rest(key, lease.idleTimeout);
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const key of this.links.keys()) this.drop(key);
    await Promise.all(this.closing);
  }

  private wake(key: string): void {
    clearTimeout(this.idle.get(key));
    this.idle.delete(key);
  }

  private rest(key: string, idleTimeout: number): void {
    this.idle.set(key, setTimeout(() => this.drop(key), idleTimeout).unref());
    const [oldest = key] = this.idle.keys();
    if (this.idle.size > MAX_IDLE_LINKS) this.drop(oldest);
  }

  private drop(key: string): void {
    const closed = this.links.get(key)!.link.close();
    this.links.delete(key);
    this.wake(key);
    this.closing.add(closed);
    void closed.then(() => this.closing.delete(closed));
  }
}

// `Symbol.for`, because a config may load its own copy of this module.
const POOL: unique symbol = Symbol.for('perdure.mcpPool');

export function poolOf(backend: Backend & { [POOL]?: Pool }): Pool {
  backend[POOL] ??= new Pool();
  return backend[POOL];
}
