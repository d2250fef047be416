import type { ReactNode } from 'react';
import { sum } from '../../../../shared/collections.js';

/** One part of a chart, which leads to its Runs. */
export interface Mark {
  value: number;
  tone: string;
  /** All that it shows, in words. */
  label: string;
  href: string;
}

export const Card = ({ title, note, children }: { title: string; note?: ReactNode; children: ReactNode }) => (
  <section className="card stack" aria-label={title}>
    <header className="row wrapping">
      <h2 className="grow">{title}</h2>
      {note}
    </header>
    {children}
  </section>
);

export const Key = ({ tone, children }: { tone: string; children: ReactNode }) => (
  <small className="row key">
    <span className={`dot ${tone}`} />
    {children}
  </small>
);

const shortDay = (day: string) =>
  new Date(day).toLocaleDateString([], { month: 'short', day: 'numeric', timeZone: 'UTC' });

interface DaysProps {
  /** Each day's marks, stacked from the bottom. */
  days: { day: string; marks: Mark[] }[];
  format: (value: number) => string;
  empty: string;
}

export function DayChart({ days, format, empty }: DaysProps) {
  const highest = Math.max(...days.map(({ marks }) => sum(marks.map(({ value }) => value))));
  if (highest === 0) return <p className="empty">{empty}</p>;
  return (
    <figure className="day-chart">
      <small>{format(highest)}</small>
      <div className="days">
        {days.map(({ day, marks }) => (
          <div key={day}>
            {marks
              .filter(({ value }) => value > 0)
              .map(({ value, tone, label, href }) => (
                <a
                  key={label}
                  className={tone}
                  href={href}
                  title={`${shortDay(day)}: ${label}`}
                  style={{ height: `${(100 * value) / highest}%` }}
                />
              ))}
          </div>
        ))}
      </div>
      <figcaption className="row">
        <small className="grow">{shortDay(days[0]!.day)}</small>
        <small>{shortDay(days.at(-1)!.day)}</small>
      </figcaption>
    </figure>
  );
}

export function Ranking({ rows, empty }: { rows: (Mark & { name: string })[]; empty: string }) {
  if (rows.length === 0) return <p className="empty">{empty}</p>;
  const highest = Math.max(...rows.map(({ value }) => value));
  return (
    <ul className="ranking">
      {rows.map(({ name, value, tone, label, href }) => (
        <li key={name}>
          <a className={`row ${tone}`} href={href}>
            <span className="share" style={{ width: `${(100 * value) / highest}%` }} />
            <span className="grow clipped">{name}</span> <span className="figure">{label}</span>
          </a>
        </li>
      ))}
    </ul>
  );
}
