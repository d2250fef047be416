import { useState, type ReactNode } from 'react';
import { clip } from '../../../../shared/text.js';
import { count, shown } from './format.js';

const SHOWN_CHARACTERS = 4000;

/** Text as it is, or anything else as JSON. A long one shows its start until the rest is asked for. */
export function Value({ of, plain = false }: { of: unknown; plain?: boolean }) {
  const [whole, setWhole] = useState(false);
  const text = shown(of, 2);
  const isCut = !whole && text.length > SHOWN_CHARACTERS;
  return (
    <>
      <pre className={plain && typeof of === 'string' ? 'plain-text' : 'value'}>
        {isCut ? clip(text, SHOWN_CHARACTERS) : text}
      </pre>
      {isCut && (
        <button type="button" className="quiet" onClick={() => setWhole(true)}>
          Show all {count(text.length)} characters
        </button>
      )}
    </>
  );
}

interface FoldProps {
  summary: ReactNode;
  className?: string;
  children: ReactNode;
}

/** Its content costs nothing until it is opened. */
export function Fold({ summary, className = 'fold', children }: FoldProps) {
  const [open, setOpen] = useState(false);
  return (
    <details className={className} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div className="folded">{children}</div>}
    </details>
  );
}
