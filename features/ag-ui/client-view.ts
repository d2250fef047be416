import type { AgUiEvent, Message } from './protocol.js';

/** The messages that a client holds: those that it was given, after the events that it has been sent since. */
export class ClientView {
  private readonly byId = new Map<string, Message>();
  private readonly calls = new Map<string, NonNullable<Message['toolCalls']>[number]>();
  private readonly results = new Map<string, Message>();

  constructor(messages: Message[] = []) {
    for (const message of structuredClone(messages)) this.add(message);
  }

  get messages(): Message[] {
    return [...this.byId.values()];
  }

  argumentsOf = (toolCallId: string) => this.calls.get(toolCallId)?.function.arguments;
  resultOf = (toolCallId: string) => this.results.get(toolCallId);

  add(message: Message): void {
    this.byId.set(message.id, message);
    for (const call of message.toolCalls ?? []) this.calls.set(call.id, call);
    if (message.role === 'tool' && message.toolCallId) this.results.set(message.toolCallId, message);
  }

  /** A client keeps reasoning that a snapshot leaves out, so that is emptied and not removed. */
  retract(messageId: string): void {
    const message = this.byId.get(messageId);
    if (message?.role === 'reasoning') message.content = '';
    else this.byId.delete(messageId);
  }

  apply(event: AgUiEvent): void {
    switch (event.type) {
      case 'TEXT_MESSAGE_START':
      case 'REASONING_MESSAGE_START': {
        const { messageId: id, type: _type, ...fields } = event;
        return this.add({ id, ...fields, content: '' });
      }
      case 'TEXT_MESSAGE_CONTENT':
      case 'REASONING_MESSAGE_CONTENT': {
        const message = this.byId.get(event.messageId)!;
        message.content = `${message.content as string}${event.delta}`;
        return;
      }
      case 'TEXT_MESSAGE_END':
        if (event.metadata) this.byId.get(event.messageId)!.metadata = event.metadata;
        return;
      case 'TOOL_CALL_START': {
        const { toolCallId: id, toolCallName: name, parentMessageId } = event;
        if (this.calls.has(id)) return;
        const earlier = this.byId.get(parentMessageId)?.toolCalls ?? [];
        const call = { id, type: 'function', function: { name, arguments: '' } };
        return this.add({ id: parentMessageId, role: 'assistant', toolCalls: [...earlier, call] });
      }
      case 'TOOL_CALL_ARGS':
        this.calls.get(event.toolCallId)!.function.arguments = event.delta;
        return;
      case 'TOOL_CALL_RESULT': {
        const { messageId: id, role, toolCallId, content } = event;
        return this.add({ ...this.byId.get(id), id, role, toolCallId, content });
      }
      case 'ACTIVITY_SNAPSHOT': {
        const { messageId: id, activityType, content } = event;
        return this.add({ id, role: 'activity', activityType, content });
      }
      default:
    }
  }
}
