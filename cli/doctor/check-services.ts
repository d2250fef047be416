import { existsSync } from 'node:fs';
import { Client } from '@temporalio/client';
import { withDeadline } from '../../activities/temporal-deadline.js';
import { messageOf } from '../../shared/errors.js';
import { SILENT } from '../../shared/logger.js';
import { SEARCH_ATTRIBUTES } from '../../shared/runs/run-labels.js';
import { describeDatabase, engineOf } from '../../store/database/connect.js';
import { databaseSettings } from '../../store/database/settings.js';
import { NotMigrated } from '../../store/migrations/migrate.js';
import { databaseCheck } from '../../store/readiness.js';
import { Store } from '../../store/store.js';
import { connectAsWorker } from '../../workers/temporal/connect.js';
import { temporalSettings } from '../../workers/temporal/settings.js';
import { findTemporal } from '../session/temporal.js';
import type { ProjectOptions } from '../terminal/options.js';
import { failed, ok, skipped, warning, type Verdict } from './finding.js';

/** Never migrates: the processes that use this database may be of an earlier release. */
export async function checkDatabase({ dataDir }: ProjectOptions): Promise<Verdict> {
  const settings = databaseSettings(process.env, { dataDir });
  const where = describeDatabase(settings.url);
  const notMigrated = (error: NotMigrated) =>
    settings.autoMigrate
      ? ok(`${where}: ${error.state}. The next start, or \`perdure migrate\`, sets it up`)
      : failed(`${where}: ${error.message}`);
  if (engineOf(settings.url) === 'sqlite' && !existsSync(where))
    return notMigrated(new NotMigrated('The file does not exist yet'));

  let store: Store | undefined;
  try {
    store = await Store.open({ ...settings, autoMigrate: false });
    await databaseCheck(store)();
    return ok(`${where} is up to date, and takes writes`);
  } catch (error) {
    if (error instanceof NotMigrated) return notMigrated(error);
    const { cause } = error as Error;
    return failed(store && cause ? `${messageOf(error)}: ${messageOf(cause)}` : error);
  } finally {
    await store?.close();
  }
}

/** Connects as a worker does, and tries a search by each of Perdure's attributes. */
export async function checkTemporal(options: ProjectOptions): Promise<Verdict> {
  const found = await findTemporal(options);
  if (!found)
    return skipped(
      'TEMPORAL_ADDRESS is not set. `perdure dev` and `perdure run` start a server of their own',
    );
  const settings = temporalSettings(process.env, found.settings);
  const { address, namespace } = settings;
  const connection = await connectAsWorker(settings, SILENT);
  const reached = `${address} answers for the namespace "${namespace}"`;
  const names = Object.values(SEARCH_ATTRIBUTES);
  try {
    const client = new Client({ connection, namespace });
    await withDeadline(client, () =>
      client.workflow.count(names.map((name) => `${name} = ""`).join(' and ')),
    );
    return ok(reached);
  } catch {
    return warning(
      `${reached}, but cannot search by ${names.join(', ')}. A worker adds these keyword attributes if it may; else add them yourself`,
    );
  } finally {
    await connection.close();
  }
}
