import { useState, type ReactNode } from 'react';
import { Empty, Problem } from './notes.js';
import { useLoad } from './use-load.js';

type Cursor = string | number;

interface Props<Row, After extends Cursor> {
  /** Names the query: when it changes, the list starts again. */
  id: string;
  load: (after?: After) => Promise<{ rows: Row[]; next: After | null }>;
  empty: ReactNode;
  children: (rows: Row[]) => ReactNode;
}

function Pages<Row, After extends Cursor>({ id, load, empty, children }: Props<Row, After>) {
  const [cursors, setCursors] = useState<After[]>([]);
  const { data, error } = useLoad(`${id} ${cursors.at(-1)}`, () => load(cursors.at(-1)), { poll: true });
  const next = data?.next ?? null;
  return (
    <>
      <Problem error={error} />
      {data && (data.rows.length > 0 ? children(data.rows) : <Empty>{empty}</Empty>)}
      {(cursors.length > 0 || next !== null) && (
        <div className="row pager">
          <button disabled={cursors.length === 0} onClick={() => setCursors(cursors.slice(0, -1))}>
            Previous
          </button>
          <span className="muted">Page {cursors.length + 1}</span>
          <button disabled={next === null} onClick={() => setCursors([...cursors, next!])}>
            Next
          </button>
        </div>
      )}
    </>
  );
}

/** One page of a list at a time, kept fresh. */
export const Paged = <Row, After extends Cursor>(props: Props<Row, After>) => (
  <Pages key={props.id} {...props} />
);
