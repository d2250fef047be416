import { askInPlace } from '../../activities/tools/suspension.js';
import { newId } from '../../shared/identity.js';
import type { JsonObject } from '../../shared/json.js';
import { withTimeLimit } from '../../shared/time-limit.js';
import type { ToolContext } from '../../shared/tools/tool.js';
import type { CallProgress } from './call-progress.js';
import type { CallOptions } from './connection.js';
import { CANCELLED, questionOf, responseTo } from './elicitation.js';
import type { ServerLink } from './pool.js';
import type { RemoteServer } from './remote-server.js';

/** The part of a call's `timeout` that may go to waiting. The rest is for the server to hear of it, and answer. */
const WAITING_SHARE = 0.9;

/** One try of a call: its requests, and the questions that a server of revision 2025-11-25 asks in the middle of them. */
export class CallTry {
  private readonly waitUntil: number;
  private readonly over = new AbortController();
  private readonly questions: Promise<unknown>[] = [];

  constructor(
    readonly server: RemoteServer,
    readonly ctx: ToolContext,
    readonly progress: CallProgress,
  ) {
    this.waitUntil = Date.now() + server.settings.timeout * WAITING_SHARE;
  }

  get timeLeft(): number {
    return this.ctx.signal.aborted ? 0 : Math.max(this.waitUntil - Date.now(), 0);
  }

  async request(send: (link: ServerLink, options: CallOptions) => Promise<unknown>): Promise<unknown> {
    const { server, ctx } = this;
    const options: CallOptions = {
      signal: ctx.signal,
      threadId: ctx.threadId,
      onprogress: ({ progress, total, message }) =>
        ctx.progress({ progress, total, message: message && server.redact(message) }),
      onElicit: (params, withdrawn) => this.elicit(params, withdrawn),
    };
    const answer = await server.use(ctx.signal, (link) => send(link, options));
    this.progress.consents = 0;
    return answer;
  }

  /** Closes the questions that are still open: their answers could reach nobody. */
  async end(): Promise<void> {
    this.over.abort();
    await Promise.allSettled(this.questions);
  }

  private async elicit(params: unknown, withdrawn: AbortSignal): Promise<JsonObject> {
    const { server, ctx } = this;
    const question = questionOf(server.settings, params, server.redact);
    if (!question || this.over.signal.aborted) return CANCELLED;
    const expiresInMs = Math.min(question.ask.expiresInMs ?? Infinity, this.timeLeft);
    const unwanted = AbortSignal.any([withdrawn, ctx.signal, this.over.signal]);
    const answer = withTimeLimit(expiresInMs, unwanted, (signal) =>
      askInPlace(ctx, newId('ask'), { ...question.ask, expiresInMs }, signal),
    );
    this.questions.push(answer);
    return responseTo(await answer.catch(() => null), question.defaults);
  }
}
