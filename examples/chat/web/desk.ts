// The chat's state and all its calls to the server, apart from how they are shown.
import { Chat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type DynamicToolUIPart,
  type ToolUIPart,
  type UIMessage,
} from 'ai';

const API = '/v1/agents/claims/chat';
const ANSWERS_PER_PAGE = 20;
const CATCH_UP_EVERY_MS = 500;

export type ChatMessage = UIMessage<
  {
    offset?: number;
    outcome?: 'completed' | 'failed' | 'aborted';
    failure?: { message: string };
    staff?: { name: string };
  },
  {
    takeover: { status: 'requested' | 'taken' | 'ended'; name: string };
    'model-wait': { message: string };
    request: { about: string; url?: string; open: boolean };
  }
>;

interface Page {
  messages: ChatMessage[];
  offset: number;
  next: number | null;
}

export const isForAdjuster = (part: ToolUIPart | DynamicToolUIPart) => getToolName(part) === 'pay_claim';

/** Whether the customer has a card to answer. */
export const isAsking = (message: ChatMessage) =>
  !message.metadata?.outcome &&
  message.parts.some(
    (part) => isToolUIPart(part) && part.state === 'approval-requested' && !isForAdjuster(part),
  );

/** A refusal's message is a problem document, and the browser's own is a TypeError. */
export function explain(error: Error): string {
  if (error instanceof TypeError) return 'The connection was lost. Try again.';
  try {
    return (JSON.parse(error.message) as { detail: string }).detail;
  } catch {
    return error.message;
  }
}

async function request<Reply>(url: string, init?: RequestInit): Promise<Reply> {
  const response = await fetch(url, init);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Reply;
}

/** Gives its buttons back to a card whose answer may not have arrived. Answering twice does no harm. */
const askedAgain = (message: ChatMessage): ChatMessage => ({
  ...message,
  parts: message.parts.map((part) =>
    isToolUIPart(part) && part.state === 'approval-responded'
      ? { ...part, state: 'approval-requested', approval: { id: part.approval.id } }
      : part,
  ),
});

function today(): string {
  const now = new Date();
  return new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** What the page shows beside the messages. */
export interface Notes {
  /** Why the answer waits for its model. */
  wait?: string;
  problem?: string;
  /** The `before` of the page that precedes those that are shown. */
  earlier: number | null;
}

/** Opens the chat whose Thread has this id. */
export async function openDesk(id: string) {
  const thread = `${API}/${encodeURIComponent(id)}`;
  const readPage = (before = '') => request<Page>(`${thread}?limit=${ANSWERS_PER_PAGE}&before=${before}`);
  const first = await readPage();
  let { offset } = first;
  let notes: Notes = { earlier: first.next };
  const listeners = new Set<() => void>();
  /** The last offset of each Run since the history was read. Staff's events have no Run. */
  const latest = new Map<string | null, number>();
  let isInDoubt = false;

  function note(changes: Partial<Notes>) {
    notes = { ...notes, ...changes };
    for (const listener of listeners) listener();
  }
  const report = (error: Error) => note({ problem: explain(error) });

  const chat = new Chat<ChatMessage>({
    id,
    messages: first.messages,
    transport: new DefaultChatTransport({
      api: API,
      // With `after`, an answer that ended since the history was read is sent too.
      prepareReconnectToStreamRequest: () => ({ api: `${thread}/stream?after=${offset}` }),
      // The server has the history, so it needs only the message that is new.
      prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
        body: {
          id,
          trigger,
          messageId,
          messages: [messages.find(({ id }) => id === messageId) ?? messages.at(-1)],
        },
      }),
    }),
    sendAutomaticallyWhen: (options) =>
      lastAssistantMessageIsCompleteWithToolCalls(options) ||
      lastAssistantMessageIsCompleteWithApprovalResponses(options),
    onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
      if (tool === 'local_date') void chat.addToolOutput({ tool, toolCallId, output: today() });
    },
    onData(part) {
      if (part.type === 'data-model-wait') note({ wait: (part.data as { message: string }).message });
    },
    onError(error) {
      // A failed answer shows its own failure.
      if (chat.lastMessage?.metadata?.failure?.message === error.message) return;
      report(error);
      chat.messages = chat.messages.map(askedAgain);
      isInDoubt = true;
    },
    onFinish: () => note({ wait: undefined }),
  });
  const isBusy = () => chat.status === 'submitted' || chat.status === 'streaming';

  // Much happens that this page did not ask for: an adjuster decides, staff write, another tab sends a message.
  const events = new EventSource(`/v1/threads/${encodeURIComponent(id)}/events?after=${offset}`);
  events.onmessage = ({ data }: MessageEvent<string>) => {
    const event = JSON.parse(data) as { type: string; runId: string | null; offset: number };
    if (event.type !== 'opened') latest.set(event.runId, event.offset);
  };

  function isBehind(): boolean {
    const shown = new Map(chat.messages.map(({ id, metadata }) => [id, metadata?.offset ?? 0]));
    return [...latest].some(([runId, at]) => at > Math.max(offset, shown.get(`${runId}.answer`) ?? 0));
  }

  async function catchUp(): Promise<void> {
    const before = chat.messages;
    const page = await readPage();
    if (isBusy() || chat.messages !== before) return;
    // Earlier pages stay, if this one follows on from them.
    const from = before.findIndex(({ id }) => id === page.messages[0]?.id);
    chat.messages = [...before.slice(0, Math.max(0, from)), ...page.messages];
    offset = page.offset;
    isInDoubt = false;
    if (from <= 0) note({ earlier: page.next });
    await chat.resumeStream();
  }

  async function keepUp(): Promise<void> {
    await chat.resumeStream();
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, CATCH_UP_EVERY_MS));
      // While offline this fails, and is tried again.
      if (!isBusy() && (isInDoubt || isBehind())) await catchUp().catch(() => undefined);
    }
  }
  void keepUp();

  /** Resolves to false if the message was not taken, so that the page can give it back to its writer. */
  async function send(text: string, photos: FileList): Promise<boolean> {
    note({ problem: undefined });
    try {
      await chat.sendMessage(text === '' ? { files: photos } : { text, files: photos });
    } catch (error) {
      report(error as Error);
      return false;
    }
    if (!chat.error || chat.lastMessage?.role !== 'user') return true;
    chat.messages = chat.messages.slice(0, -1);
    return false;
  }

  async function loadEarlier(): Promise<void> {
    const { earlier } = notes;
    const page = await readPage(`${earlier}`);
    if (notes.earlier !== earlier) return;
    chat.messages = [...page.messages, ...chat.messages];
    note({ earlier: page.next });
  }

  /** Starts something that the customer asked for, and shows why if it fails. */
  function attempt(action: () => PromiseLike<unknown> | void): void {
    note({ problem: undefined });
    Promise.resolve(action()).catch(report);
  }

  return {
    chat,
    send,
    notes: () => notes,
    onNotes(this: void, listener: () => void) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    endWait: () => note({ wait: undefined }),
    answer: (answer: { id: string; approved: boolean }) =>
      attempt(() => chat.addToolApprovalResponse(answer)),
    regenerate: () => attempt(() => chat.regenerate()),
    loadEarlier: () => attempt(loadEarlier),
    // `chat.stop()` would only close the connection, as a reload does.
    stop: () => attempt(() => request(`${thread}/stop`, { method: 'POST' })),
  };
}

export type Desk = Awaited<ReturnType<typeof openDesk>>;
