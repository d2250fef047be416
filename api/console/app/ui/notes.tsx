import { Component, type ReactNode } from 'react';
import { messageOf } from '../../../../shared/errors.js';
import { fullTime, shortTime, words } from './format.js';
import { hrefTo } from './location.js';
import type { SubmissionView } from '../../../../shared/submissions/submission.js';
import { useSession } from '../data/api.js';

export const Problem = ({ error }: { error: unknown }) =>
  error == null ? null : (
    <p className="problem" role="alert">
      {messageOf(error)}
    </p>
  );

/** Why what is shown could not be loaded. It floats, so that nothing moves as it comes and goes. */
export const LoadProblem = ({ error }: { error: unknown }) =>
  error == null ? null : (
    <div className="floating">
      <Problem error={error} />
    </div>
  );

/** Shows why a part of the page could not be drawn, where React would leave the whole page blank. */
export class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};

  static getDerivedStateFromError = (error: unknown) => ({ error });

  override render() {
    return this.state.error ? <Problem error={this.state.error} /> : this.props.children;
  }
}

export const Empty = ({ children }: { children: ReactNode }) => <p className="empty">{children}</p>;

const TONES = {
  good: ['completed', 'done', 'active', 'delivered', 'approved', 'answered', 'verified'],
  busy: ['running', 'joining', 'joined', 'pending', 'clarification', 'client_tool', 'taken'],
  wait: ['waiting', 'parked', 'paused', 'sleeping', 'approval', 'consent', 'retrying', 'requested'],
  bad: ['failed', 'refused', 'denied', 'unknown_outcome', 'mismatch'],
};

export const toneOf = (status: string): string =>
  Object.entries(TONES).find(([, statuses]) => statuses.includes(status))?.[0] ?? 'plain';

export const Status = ({ of }: { of: string }) => <span className={`status ${toneOf(of)}`}>{words(of)}</span>;

export const Time = ({ at }: { at: string }) => (
  <time dateTime={at} title={fullTime(at)}>
    {shortTime(at)}
  </time>
);

export const ThreadLink = ({ id, children }: { id: string; children?: ReactNode }) => (
  <a href={hrefTo('threads', id)} title={id}>
    {children ?? <code>{id}</code>}
  </a>
);

export const statusOf = (submission?: SubmissionView): string =>
  submission?.settlement?.outcome ?? submission?.status ?? 'pending';

export function TemporalLink({ run }: { run: SubmissionView }) {
  const { workflowsUrl } = useSession();
  return (
    workflowsUrl && (
      <a href={`${workflowsUrl}/${encodeURIComponent(run.workflowId)}`} target="_blank" rel="noreferrer">
        Temporal ↗
      </a>
    )
  );
}

/** Names and values. One with no value is left out. */
export const Facts = ({ of }: { of: Record<string, ReactNode> }) => (
  <dl className="facts">
    {Object.entries(of).map(
      ([name, value]) =>
        value != null &&
        value !== false && (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
    )}
  </dl>
);

interface TabsProps {
  under: string[];
  tabs: Record<string, ReactNode>;
  current: string;
  label?: string;
}

export const Tabs = ({ under, tabs, current, label = 'Views' }: TabsProps) => (
  <nav className="tabs" aria-label={label}>
    {Object.entries(tabs).map(([tab, name]) => (
      <a key={tab} href={hrefTo(...under, tab)} aria-current={tab === current ? 'page' : undefined}>
        {name}
      </a>
    ))}
  </nav>
);
