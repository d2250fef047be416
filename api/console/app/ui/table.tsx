import type { ReactNode } from 'react';

interface Props<Row> {
  rows: Row[];
  keyOf?: (row: Row) => string;
  /** By heading. */
  columns: Record<string, (row: Row) => ReactNode>;
}

export const Table = <Row,>({ rows, keyOf, columns }: Props<Row>) => (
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
              <td key={heading}>{cell(row)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </div>
);
