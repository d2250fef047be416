import { EventEmitter } from 'node:events';
import { type AliasableExpression, sql } from 'kysely';
import { messageOf, PerdureError } from '../shared/errors.js';
import type { Caller } from '../shared/identity.js';
import type { ThreadEvent } from '../shared/trace/events.js';
import { failpoints, type CommitName, type Failpoint } from './commits.js';
import { connect, describeDatabase, engineOf, type Engine } from './database/connect.js';
import { GroupCommit } from './database/group-commit.js';
import type { RuntimeKind } from './database/meta.js';
import { isDiskFullError } from './database/outage.js';
import { inSchema } from './database/schema.js';
import type { PostgresSettings } from './database/settings.js';
import type { Database, OutboxRow, SubmissionRow } from './database/tables.js';
import { MIGRATIONS } from './migrations/list.js';
import { migrate, type Migrated } from './migrations/migrate.js';
import type { LockedThread } from './threads/locked-thread.js';
import { newStateCache } from './log/fold-log.js';
import { ThreadWatcher } from './log/thread-watcher.js';
import type { ThreadRef } from './log/thread-log.js';

export interface StoreOptions extends PostgresSettings {
  /** `file:<path>`, `file::memory:` or `postgres://…`. */
  url: string;
  /** Stamped on the events that this process writes. */
  version?: string;
  runtime?: RuntimeKind;
  /** With `false`, a database that is not up to date is refused. */
  autoMigrate?: boolean;
}

/** Who asks for work. A Submission names its Thread. */
export type NewWork = Caller & { threadId?: string };

export interface Transaction {
  store: Store;
  /** The only way to the database until the transaction ends: on SQLite, `store.db` would wait for it. */
  db: Database;
  /** The Threads that it has locked. */
  held: Map<string, LockedThread>;
  /** The write returns once the action has ended. */
  afterCommit: (action: () => unknown) => void;
}

/** The Thread Log, the Submission Ledger and the outbox, in one database. */
export class Store {
  readonly id: string;
  /** Where the tables are, on PostgreSQL. */
  readonly schema: string | undefined;
  readonly lockSeed: string;
  /** The schema's version before this process migrated it. */
  readonly foundAtVersion: number;
  /** When a write last failed for lack of disk space. */
  foundFullAt = 0;
  readonly states = newStateCache();
  readonly watcher: ThreadWatcher;
  // `Feature` says when each kind of hook runs.
  readonly refusalHooks: ((work: NewWork) => Promise<PerdureError | undefined>)[] = [];
  readonly admitHooks: ((thread: LockedThread, row: SubmissionRow) => Partial<SubmissionRow>)[] = [];
  readonly appendHooks: ((thread: LockedThread, events: ThreadEvent[]) => Promise<void>)[] = [];
  readonly eraseHooks: ((tx: Transaction, thread: ThreadRef) => Promise<void>)[] = [];
  readonly keepHooks: ((db: Database, thread: ThreadRef) => Promise<boolean>)[] = [];
  /** For each kind of delivery, the query for those that wait for someone to redrive them. */
  readonly parked = new Map<string, AliasableExpression<{ id: string }>>();
  closed = false;
  /** Tells this process's courier of outbox rows as they commit. */
  readonly outbox = new EventEmitter<{ row: [OutboxRow] }>();
  private readonly groupCommit: GroupCommit | undefined;

  private constructor(
    /** For reading. Every write goes through `write`. */
    readonly db: Database,
    readonly engine: Engine,
    migrated: Migrated,
    readonly version: string | null,
    /** Opens a pool of one connection beside `db`, which the caller must destroy. */
    readonly connectAgain: () => Promise<Database>,
  ) {
    this.id = migrated.id;
    this.schema = migrated.schema;
    this.lockSeed = migrated.lockSeed;
    this.foundAtVersion = Number(migrated.version);
    this.watcher = new ThreadWatcher(db);
    this.groupCommit = engine === 'sqlite' ? new GroupCommit(db) : undefined;
  }

  static async open(options: StoreOptions): Promise<Store> {
    const { url, version, runtime = 'durable', schema, poolSize, autoMigrate } = options;
    const engine = engineOf(url);
    let db: Database | undefined;
    try {
      db = await connect(url, poolSize);
      const migrated = await migrate(db, MIGRATIONS, { engine, runtime, schema, autoMigrate });
      const connectAgain = async () => inSchema(await connect(url, 1), migrated.schema);
      return new Store(inSchema(db, migrated.schema), engine, migrated, version ?? null, connectAgain);
    } catch (cause) {
      await db?.destroy();
      if (cause instanceof PerdureError) throw cause;
      const message = `Cannot open the database at ${describeDatabase(url)}: ${messageOf(cause)}`;
      throw new PerdureError('unavailable', message, { cause });
    }
  }

  async write<Result>(commit: CommitName, work: (tx: Transaction) => Promise<Result>): Promise<Result> {
    const actions: (() => unknown)[] = [];
    const transact = async (db: Database) => {
      const held = new Map<string, LockedThread>();
      const value = await work({ store: this, db, held, afterCommit: (action) => void actions.push(action) });
      for (const thread of held.values()) await thread.flush();
      failpoints.publish({ commit, phase: 'before' } satisfies Failpoint);
      return value;
    };
    const committing = this.groupCommit?.write(transact) ?? this.db.transaction().execute(transact);
    const result = await committing.catch((error: unknown) => {
      if (isDiskFullError(error)) this.foundFullAt = Date.now();
      throw error;
    });
    failpoints.publish({ commit, phase: 'after' } satisfies Failpoint);
    await Promise.all(actions.map((action) => action()));
    return result;
  }

  async close(): Promise<void> {
    this.closed = true;
    this.watcher.close();
    await this.groupCommit?.ended();
    await this.db.destroy();
  }
}

/** Serializes work on something that has no row to lock. On SQLite every write is serial already. */
export async function lockName({ db, store }: Transaction, ...name: string[]): Promise<void> {
  if (store.engine !== 'sqlite')
    await sql`select pg_advisory_xact_lock(hashtextextended(${JSON.stringify(name)}, ${store.lockSeed}))`.execute(
      db,
    );
}
