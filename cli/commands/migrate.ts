import { Command } from 'commander';
import { describeDatabase } from '../../store/database/connect.js';
import { databaseSettings } from '../../store/database/settings.js';
import { MIGRATIONS } from '../../store/migrations/list.js';
import { Store } from '../../store/store.js';
import { withSession, type Session } from '../session/session.js';
import { addOptions, projectOptions, type ProjectOptions } from '../terminal/options.js';
import { printResult } from '../terminal/output.js';

/** A worker's role may lack the right to create pgvector. */
async function createExtensions({ registry }: Session, store: Store): Promise<void> {
  if (![...registry.memories.values()].some(({ semantic }) => semantic)) return;
  const { loadVectorExtension } = await import('../../features/memory/vectors.js');
  await loadVectorExtension(store);
}

export const migrate = addOptions(new Command('migrate'), projectOptions)
  .summary("create or upgrade the database's tables")
  .description(
    "Create or upgrade the database's tables, in one transaction. It needs neither Temporal nor a model, and is safe to repeat.",
  )
  .action((options: ProjectOptions) =>
    withSession(options, async (session) => {
      const settings = databaseSettings(process.env, { dataDir: options.dataDir, autoMigrate: true });
      const store = await Store.open(settings);
      session.defer(() => store.close());
      await createExtensions(session, store);
      const [from, to] = [store.foundAtVersion, MIGRATIONS.length];
      const database = describeDatabase(settings.url);
      printResult(
        options,
        { database, schema: store.schema, from, to },
        from === to
          ? `${database} is up to date, at schema version ${to}.`
          : `Migrated ${database} from schema version ${from} to ${to}.`,
      );
    }),
  );
