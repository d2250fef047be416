import type { Compilable, CompiledQuery, DialectAdapter, QueryResult } from 'kysely';
import { directStatement } from './direct-statement.js';
import type { Database } from './tables.js';

class Placeholder {
  constructor(readonly name: string) {}
}

function prepare<Row>(db: Database, query: CompiledQuery<Row>) {
  const direct = directStatement<Row>(db, query.sql);
  return async (on: Database, values: object): Promise<QueryResult<Row>> => {
    const parameters = query.parameters.map((parameter) =>
      parameter instanceof Placeholder ? (values as Record<string, unknown>)[parameter.name] : parameter,
    );
    return direct?.canRun(on) ? direct.run(parameters) : on.executeQuery<Row>({ ...query, parameters });
  };
}

/**
 * A query that every Turn runs. Building one takes several times as long as SQLite takes to run it, so `build` is
 * called once for each database, with a stand-in for every value. It must only pass them on, as parameters.
 */
export function compiledOnce<Values extends object, Row>(
  build: (db: Database, values: Values) => Compilable<Row>,
) {
  const prepared = new WeakMap<DialectAdapter, ReturnType<typeof prepare<Row>>>();
  return (db: Database, values: Values): Promise<QueryResult<Row>> => {
    const { adapter } = db.getExecutor();
    if (!prepared.has(adapter)) {
      const standIns = Object.keys(values).map((name) => [name, new Placeholder(name)]);
      prepared.set(adapter, prepare(db, build(db, Object.fromEntries(standIns) as Values).compile()));
    }
    return prepared.get(adapter)!(db, values);
  };
}

/** As `compiledOnce`, for a query that writes whichever of its values are defined: once for each such set. */
export function compiledPerShape<Values extends object, Row>(
  build: (db: Database, values: Values) => Compilable<Row>,
) {
  const byShape = new Map<string, ReturnType<typeof compiledOnce<Values, Row>>>();
  return (db: Database, values: Values) => {
    const defined = Object.entries(values).filter(([, value]) => value !== undefined);
    const shape = defined.map(([name]) => name).join();
    if (!byShape.has(shape)) byShape.set(shape, compiledOnce(build));
    return byShape.get(shape)!(db, Object.fromEntries(defined) as Values);
  };
}
