import type { UIMessageChunk } from 'ai';
import { teamOf } from '../../shared/agents/specialist.js';
import type { JsonObject } from '../../shared/json.js';
import type { RequestView } from '../../shared/requests/request.js';
import type { EventOf, ThreadEvent, ToolResult } from '../../shared/trace/events.js';
import { fileChunks, type Chat } from './chat.js';
import type { Chunks } from './prose.js';

interface Call {
  id: string;
  name: string;
  arguments: JsonObject;
  isDone?: boolean;
  approvalId?: string;
  /** The id of the Request with which the caller's app was asked to run it. */
  askedId?: string;
  /** It is a Client Tool's call, or may be: only a worker can look its tool up. */
  mayBeClients?: boolean;
}

const outputOf = ({ data, text, elements }: ToolResult) =>
  data ?? text ?? (elements.length > 0 ? elements : null);

/**
 * The tool parts of one answer. The SDK sends approvals only once every part of the last step has an answer or
 * an output, and no call of a batch runs before its approvals are in. So approvals get a step to themselves,
 * and a call that may need one is not shown until that is known. The same goes for Client Tools' calls.
 */
export class CallChunks {
  private readonly calls = new Map<string | null, Call>();
  private readonly questions = new Map<string, RequestView>();
  /** The calls that the client has a part for. */
  readonly shown = new Set<string>();

  constructor(
    private readonly chat: Chat,
    private readonly nextStep: () => Chunks,
  ) {}

  *declare({ toolCalls }: EventOf<'model_output'>): Chunks {
    const team = teamOf(this.chat.registry.agents, this.chat.agent.id);
    for (const call of toolCalls) {
      // After a Hand-off, the tool may be any specialist's.
      const tools = team.flatMap((agent) => agent.tools.get(call.name) ?? []);
      const mayBeClients = tools.length === 0 || tools.some(({ client }) => client !== undefined);
      this.calls.set(call.id, { ...call, mayBeClients });
      if (!mayBeClients && !tools.some(({ approval }) => approval)) yield* this.show(call);
    }
  }

  *apply(event: ThreadEvent): Chunks {
    if (event.type === 'invocation') this.calls.set(event.call.id, { ...event.call, mayBeClients: true });
    const call = 'callId' in event ? this.calls.get(event.callId) : undefined;
    if (!call) return;
    if (event.type === 'request' && event.kind === 'approval') call.approvalId = event.requestId ?? undefined;
    if (event.type === 'request' && event.kind === 'client_tool') call.askedId = event.requestId ?? undefined;
    if ('requestId' in event && [call.approvalId, call.askedId].includes(event.requestId ?? '')) return;
    if (event.type === 'arguments_read') return;
    if (event.type === 'arguments_edited') return yield* this.edit(call, event.edits);
    // A call that is not to be run, or has been already, must not reach the app's `onToolCall`.
    const isRefusal = 'error' in event && event.error !== null;
    yield* this.show(call, call.askedId !== undefined || (isRefusal && call.mayBeClients));
    const toolCallId = call.id;
    if (event.type === 'progress' && !call.isDone)
      yield { type: 'tool-output-available', toolCallId, output: event.data, preliminary: true };
    const isResult = event.type === 'tool_output' || (event.type === 'effect_result' && event.step === null);
    // An Unknown Outcome may be closed after its Run has given the call an output.
    if (!isResult || (call.isDone && event.type === 'tool_output')) return;
    call.isDone = true;
    if ('refused' in event && event.refused === 'denied' && call.approvalId) {
      yield { type: 'tool-approval-request', toolCallId, approvalId: call.approvalId };
      yield { type: 'tool-output-denied', toolCallId };
    } else if (event.error !== null) {
      yield { type: 'tool-output-error', toolCallId, errorText: event.error };
    } else {
      yield { type: 'tool-output-available', toolCallId, output: outputOf(event) };
      // What is handed back may yet be replaced, so it comes with the Settlement.
      const read = event.files?.filter(({ handBack }) => !handBack);
      yield* fileChunks(this.chat, read, { handedBack: false });
    }
  }

  /** A card for each open approval, a Subagent's too, and a data part for every other kind of Request. */
  *ask(open: RequestView[]): Chunks {
    const data = (
      { id, kind, about, expects, role, url, callId }: RequestView,
      isOpen: boolean,
    ): UIMessageChunk => ({
      type: 'data-request',
      id,
      data: { kind, about, expects, role, url, toolCallId: callId, open: isOpen },
    });
    for (const [id, request] of this.questions)
      if (!open.some((still) => still.id === id) && this.questions.delete(id)) yield data(request, false);
    if (open.some(({ kind, callId }) => kind === 'approval' && !this.shown.has(callId)))
      yield* this.nextStep();
    for (const request of open) {
      const { id, kind, callId, tool: name } = request;
      if (kind === 'client_tool') continue;
      if (kind !== 'approval') {
        if (!this.questions.has(id)) yield data(request, true);
        this.questions.set(id, request);
        continue;
      }
      yield* this.show(this.calls.get(callId) ?? { id: callId, name, arguments: request.arguments });
      yield { type: 'tool-approval-request', toolCallId: callId, approvalId: id };
    }
    yield* this.handOver(open);
  }

  /** Whether the stream must end, so that the SDK can send an answer, or a message that need not wait. */
  endsAt(open: RequestView[]): boolean {
    if (open.some(({ kind, blocking }) => kind === 'approval' || blocking === false)) return true;
    return this.clientCallsIn(open).length > 0;
  }

  /** An approved call shares its step with approved Client Tools, and the SDK sends nothing until it has ended. */
  private clientCallsIn(open: RequestView[]): RequestView[] {
    const isUnderWay = ({ id, approvalId, askedId, isDone }: Call) =>
      approvalId && !askedId && !isDone && !open.some(({ callId }) => callId === id);
    const asked = open.filter(({ kind }) => kind === 'client_tool');
    const sharesStep = asked.some(({ callId }) => this.shown.has(callId));
    return sharesStep && [...this.calls.values()].some(isUnderWay) ? [] : asked;
  }

  /** Gives Client Tools' calls to the app, with the values that their schemas read. */
  private *handOver(open: RequestView[]): Chunks {
    const asked = this.clientCallsIn(open);
    const hasStep =
      open.some(({ kind }) => kind === 'approval') || asked.some(({ callId }) => this.shown.has(callId));
    if (asked.length > 0 && !hasStep) yield* this.nextStep();
    for (const { callId: toolCallId, tool: toolName, arguments: input } of asked) {
      this.shown.add(toolCallId);
      yield { type: 'tool-input-available', toolCallId, toolName, input };
    }
  }

  /** A card that the client has gets the values that run. A Client Tool's gets them as it is handed over. */
  private *edit(call: Call, edits: JsonObject): Chunks {
    call.arguments = { ...call.arguments, ...edits };
    if (!call.mayBeClients && this.shown.delete(call.id)) yield* this.show(call);
  }

  private *show(call: Call, isNotTheApps = false): Chunks {
    if (this.shown.has(call.id)) return;
    this.shown.add(call.id);
    const { id: toolCallId, name: toolName, arguments: input } = call;
    yield {
      type: 'tool-input-available',
      toolCallId,
      toolName,
      input,
      ...(isNotTheApps && { providerExecuted: true }),
    };
  }
}
