import {
  getToolName,
  isToolUIPart,
  type DynamicToolUIPart,
  type TextUIPart,
  type ToolUIPart,
  type FileUIPart,
} from 'ai';
import { Fragment, useEffect, useState } from 'react';
import { isForAdjuster, type ChatMessage } from './desk.js';

type OnAnswer = (answer: { id: string; approved: boolean }) => void;

/** What Perdure adds to a part. */
interface Extras {
  retracted?: boolean;
  citations?: { at: number; sourceId: string }[];
  quote?: string;
}
const extrasOf = (part: Pick<TextUIPart, 'providerMetadata'>) =>
  (part.providerMetadata?.perdure ?? {}) as Extras;

const STATES: Record<ToolUIPart['state'], string> = {
  'input-streaming': 'running',
  'input-available': 'running',
  'approval-requested': 'needs your approval',
  'approval-responded': 'answered',
  'output-available': 'done',
  'output-error': 'failed',
  'output-denied': 'denied',
};

interface ToolProps {
  part: ToolUIPart | DynamicToolUIPart;
  onAnswer: OnAnswer;
}

/** What became of the answer. The first to reach the server counts, and it may be someone else's. */
function decisionOf({ state, approval }: ToolProps['part']): string {
  if (approval?.approved === undefined) return '';
  if (state === 'approval-responded') return approval.approved ? 'You chose Approve.' : 'You chose Deny.';
  if (state === 'output-denied') return approval.approved ? 'Your Approve did not count.' : 'Denied.';
  if (approval.approved) return 'Approved.';
  return state === 'output-available' ? 'Your Deny did not count.' : '';
}

/** A click that comes sooner than this after the buttons appeared was aimed at what was there before. */
const ARRIVING_MS = 500;

/** Keeps its height once it is answered, or another call's Approve would slide under the pointer. */
function Approval({ part, onAnswer }: ToolProps) {
  const [isArriving, setArriving] = useState(true);
  useEffect(() => {
    const timer = setTimeout(() => setArriving(false), ARRIVING_MS);
    return () => clearTimeout(timer);
  }, []);
  if (part.state !== 'approval-requested') return <div>{decisionOf(part)}</div>;
  const { id } = part.approval;
  return (
    <div>
      <button className="primary" disabled={isArriving} onClick={() => onAnswer({ id, approved: true })}>
        Approve
      </button>
      <button disabled={isArriving} onClick={() => onAnswer({ id, approved: false })}>
        Deny
      </button>
    </div>
  );
}

function Tool({ part, onAnswer }: ToolProps) {
  const isWithAdjuster = isForAdjuster(part) && part.state === 'approval-requested';
  return (
    <section className={`tool ${part.state}`}>
      <b>{getToolName(part)}</b> <code>{JSON.stringify(part.input)}</code>
      <small className="note">{isWithAdjuster ? 'waits for an adjuster' : STATES[part.state]}</small>
      {part.state === 'output-error' && <p className="note">{part.errorText}</p>}
      {part.approval && !isForAdjuster(part) && <Approval part={part} onAnswer={onAnswer} />}
    </section>
  );
}

function Text({ part, messageId, sourceIds }: { part: TextUIPart; messageId: string; sourceIds: string[] }) {
  const { retracted, citations = [] } = extrasOf(part);
  if (retracted) return null;
  const characters = [...part.text]; // `at` counts code points.
  return (
    <p>
      {citations.map(({ at, sourceId }, index) => {
        const number = sourceIds.indexOf(sourceId) + 1;
        return (
          <Fragment key={index}>
            {characters.slice(citations[index - 1]?.at, at).join('')}
            <sup>
              <a href={`#${messageId}-${number}`}>[{number}]</a>
            </sup>
          </Fragment>
        );
      })}
      {characters.slice(citations.at(-1)?.at).join('')}
    </p>
  );
}

const TAKEOVERS = {
  requested: () => 'Waiting for a colleague.',
  taken: (name: string) => `${name} has joined the chat.`,
  ended: () => 'The assistant is back.',
};

function Attachment({ part }: { part: FileUIPart }) {
  const name = part.filename ?? (part.providerMetadata?.perdure?.filename as string | undefined);
  if (part.mediaType.startsWith('image/')) return <img src={part.url} alt={name ?? 'Photo'} />;
  return (
    <a href={part.url} download={name}>
      {name ?? 'File'}
    </a>
  );
}

export function Message({ message, onAnswer }: { message: ChatMessage; onAnswer: OnAnswer }) {
  const { id, role, parts, metadata } = message;
  const sources = parts.filter((part) => part.type === 'source-url' || part.type === 'source-document');
  const sourceIds = sources.map(({ sourceId }) => sourceId);
  return (
    <article className={role}>
      {metadata?.staff && parts[0]?.type === 'text' && <b>{metadata.staff.name}</b>}
      {parts.map((part, index) => {
        if (part.type === 'text')
          return <Text key={index} part={part} messageId={id} sourceIds={sourceIds} />;
        if (isToolUIPart(part)) return <Tool key={index} part={part} onAnswer={onAnswer} />;
        if (part.type === 'file') return <Attachment key={index} part={part} />;
        if (part.type === 'data-takeover')
          return (
            <p key={index} className="note">
              {TAKEOVERS[part.data.status](part.data.name)}
            </p>
          );
        if (part.type === 'data-request' && part.data.open && part.data.url)
          return (
            <p key={index} className="note">
              {part.data.about}{' '}
              <a href={part.data.url} target="_blank" rel="noreferrer">
                Connect
              </a>
            </p>
          );
        if (part.type !== 'reasoning' || extrasOf(part).retracted) return null;
        return (
          <p key={index} className="note">
            {part.text}
          </p>
        );
      })}
      {sources.map((source, index) => (
        <blockquote key={source.sourceId} id={`${id}-${index + 1}`}>
          [{index + 1}] <b>{source.title}</b>: {extrasOf(source).quote}
        </blockquote>
      ))}
      {metadata?.outcome === 'aborted' && <p className="note">Stopped.</p>}
      {metadata?.failure && <p role="alert">{metadata.failure.message}</p>}
    </article>
  );
}
