import { createContext, use, type ReactNode } from 'react';
import { duration, words } from '../ui/format.js';
import { toneOf } from '../ui/notes.js';

/** The stretch of time that the timeline shows, in milliseconds since 1970. */
export const Scale = createContext({ start: 0, end: 1 });

interface Props {
  depth: number;
  from: number;
  /** Left out for what is still going on. */
  to?: number;
  status: string;
  kind: 'run' | 'model' | 'tool';
  children: ReactNode;
}

export function Bar({ depth, from, to, status, kind, children }: Props) {
  const { start, end } = use(Scale);
  const percent = (at: number) => Math.min(100, Math.max(0, (100 * (at - start)) / (end - start)));
  const [left, right] = [percent(from), percent(to ?? end)];
  return (
    <li className={`span ${kind}`}>
      <span className="row" style={{ paddingLeft: depth * 20 }}>
        {children}
      </span>
      <span className="track">
        <i
          className={`${toneOf(status)} ${to ? '' : 'open'}`}
          style={{ left: `${left}%`, width: `${Math.max(0, right - left)}%` }}
          role="img"
          aria-label={words(status)}
          title={`${words(status)}, from ${duration(from - start)}`}
        />
      </span>
      <span className="muted figure">{duration((to ?? end) - from)}</span>
    </li>
  );
}

export function Axis() {
  const { start, end } = use(Scale);
  return (
    <li className="span axis muted" aria-hidden>
      <span />
      <span className="row">
        {[0, 1, 2, 3].map((quarter) => (
          <span key={quarter}>{duration(((end - start) * quarter) / 4)}</span>
        ))}
      </span>
    </li>
  );
}
