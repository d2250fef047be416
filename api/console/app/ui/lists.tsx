import { hashKey, type QueryKey } from '@tanstack/react-query';
import { useState, type ReactNode } from 'react';
import { usePolled } from '../data/queries.js';
import { Empty, LoadProblem } from './notes.js';

export interface Page<Row> {
  rows: Row[];
  next: string | null;
}

interface Props<Row> {
  /** When it changes, the list starts again. */
  queryKey: QueryKey;
  /** `shown` is what the last load of this page gave. */
  load: (after?: string, shown?: Row[]) => Promise<Page<Row>>;
  empty: ReactNode;
  children: (rows: Row[]) => ReactNode;
}

function Pages<Row>({ queryKey, load, empty, children }: Props<Row>) {
  const [cursors, setCursors] = useState<string[]>([]);
  const after = cursors.at(-1);
  const { data, error } = usePolled<Page<Row>>([...queryKey, after], (previous) =>
    load(after, previous?.rows),
  );
  const next = data?.next ?? null;
  return (
    <>
      <LoadProblem error={error} />
      {data &&
        (data.rows.length > 0 ? (
          children(data.rows)
        ) : (
          <Empty>{after === undefined ? empty : 'There is no more after the previous page.'}</Empty>
        ))}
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
export const Paged = <Row,>(props: Props<Row>) => <Pages key={hashKey(props.queryKey)} {...props} />;

/** By heading. */
export type Columns<Row> = Record<string, (row: Row) => ReactNode>;

interface TableProps<Row> {
  rows: Row[];
  keyOf?: (row: Row) => string;
  columns: Columns<Row>;
}

export const Table = <Row,>({ rows, keyOf, columns }: TableProps<Row>) => (
  <div className="table">
    <table>
      <thead>
        <tr>
          {Object.keys(columns).map((heading) => (
            <th key={heading}>{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf?.(row) ?? index}>
            {Object.entries(columns).map(([heading, cell]) => (
              <td key={heading} data-heading={heading}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </div>
);

export const PagedTable = <Row extends { id: string }>({
  columns,
  ...props
}: Omit<Props<Row>, 'children'> & { columns: Columns<Row> }) => (
  <Paged {...props}>{(rows) => <Table rows={rows} keyOf={({ id }) => id} columns={columns} />}</Paged>
);
