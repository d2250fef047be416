import { createContext, use, type ReactNode } from 'react';
import { duration, words } from '../ui/format.js';
import { toneOf } from '../ui/notes.js';

/** The stretch of time that the timeline shows, in milliseconds since 1970. */
export const Scale = createContext({ start: 0, end: 1 });

const UNITS = [1, 1000, 60_000, 3_600_000, 86_400_000];
const MOST_TICKS = 6;

/** A round time between grid lines. */
function tickOf(length: number): number {
  const least = Math.max(1, length / MOST_TICKS);
  const unit = UNITS.findLast((ms) => ms <= least)!;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return [1, 2, 5, 10].map((times) => times * power).find((tick) => tick >= least)!;
}

const tickWidth = (length: number) => `${(100 * tickOf(length)) / length}%`;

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
      <span className="track" style={{ backgroundSize: tickWidth(end - start) }}>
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
  const tick = tickOf(end - start);
  return (
    <li className="span axis muted" aria-hidden>
      <span />
      <span className="row">
        {Array.from({ length: Math.ceil((end - start) / tick) }, (_, index) => (
          <span key={index} style={{ width: tickWidth(end - start) }}>
            {duration(index * tick)}
          </span>
        ))}
      </span>
    </li>
  );
}
