import { registerErrorClass, messageOf } from '../../shared/errors.js';

/** What became of a request: it never reached the tool, the server said no, it answered `isError`, or nobody can tell. */
type Fate = 'unsent' | 'refused' | 'reported' | 'unknown';

/** How a server with OAuth asked for a token, or for more scopes. */
export interface Challenge {
  status: number;
  scope?: string;
  resourceMetadataUrl?: URL;
  /** The Bearer's `changes` when the request was sent. */
  sentAfter: number;
}

/** A request that got no result. The message is safe for anyone; `detail` is the server's or the system's text. */
export class McpFailure extends Error {
  override readonly name = 'McpFailure';

  constructor(
    readonly fate: Fate,
    message: string,
    readonly detail = '',
    readonly more: { challenge?: Challenge; isFinal?: boolean } = {},
  ) {
    super(message);
  }

  get challenge(): Challenge | undefined {
    return this.more.challenge;
  }

  /** Whether asking again later may go better. */
  get mayPass(): boolean {
    return !(this.more.isFinal ?? this.fate === 'refused');
  }
}
registerErrorClass(McpFailure, 'McpFailure');

/**
 * JSON-RPC's parse error, invalid request, unknown method and invalid parameters, and MCP's wrong header, missing
 * capability, unknown revision and "open this link first". Any other may follow an effect.
 */
const REFUSALS = [-32700, -32600, -32601, -32602, -32020, -32021, -32022, -32042];
const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** A proxy says these while a server is deployed or busy. */
const PASSING_STATUSES = [404, 408, 429];

function fateOf(error: unknown, hasSession: boolean): [Fate, message: string, isFinal?: boolean] {
  const { name, code, cause, status } = Object(error) as {
    name?: string;
    code?: unknown;
    cause?: unknown;
    status?: number;
  };
  if (code === 'CONNECTION_CLOSED') return ['unknown', 'its connection closed'];
  if (code === 'REQUEST_TIMEOUT') return ['unknown', 'it did not answer in time'];
  if (typeof code === 'number' && !(error instanceof DOMException))
    return [REFUSALS.includes(code) ? 'refused' : 'unknown', `it answered with the error ${code}`, true];
  if (name === 'SdkHttpError' && status !== undefined) {
    // The protocol says 404. Servers made from the SDK's examples say 400.
    if (hasSession && (status === 404 || status === 400))
      return ['unsent', `it answered HTTP ${status} to its session`];
    return [
      status < 500 ? 'refused' : 'unknown',
      `it answered HTTP ${status}`,
      status < 500 && !PASSING_STATUSES.includes(status),
    ];
  }
  const system = (Object(cause) as { code?: unknown }).code;
  if (typeof system !== 'string') return ['unknown', 'its answer could not be read'];
  return NEVER_CONNECTED.includes(system)
    ? ['unsent', `it cannot be reached (${system})`]
    : ['unknown', `its connection failed (${system})`];
}

/**
 * The official SDKs answer `isError` for whatever a handler throws, a lost reply included. Only their own words for
 * a call that reached no handler prove that nothing ran. The code does not: a bad result gets -32602 too.
 */
export function reachedNoHandler(said: string, tool: string): boolean {
  const text = said.replace(/^MCP error -32602: /, '');
  return (
    [`Tool ${tool} not found`, `Tool ${tool} disabled`].includes(text) ||
    text.startsWith(`Invalid arguments for tool ${tool}: `) ||
    text.startsWith(`Input validation error: Invalid arguments for tool ${tool}: `) ||
    // Python's SDK gives neither a code nor the tool's name.
    said.startsWith('Input validation error: ')
  );
}

/** Classifies an error of the MCP SDK. A request is `unsent` only if that is certain. */
export function failureOf(error: unknown, hasSession: boolean): McpFailure {
  // The SDK wraps what `fetch` throws while it finds out a server's revision.
  const own = [error, (Object(error) as Error).cause].find((each) => each instanceof McpFailure);
  if (own) return own;
  const [fate, message, isFinal] = fateOf(error, hasSession);
  return new McpFailure(fate, message, messageOf(error), { isFinal });
}
