import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { exportThread } from '../../features/retention/export.js';
import { WHOLE_SIGHT } from '../../shared/access/sight.js';
import { variable } from '../../shared/environment.js';
import { PerdureError } from '../../shared/errors.js';
import { postgresSettings } from '../../store/database/settings.js';
import { selectThreads } from '../../store/log/thread-log.js';
import { openReadOnly } from '../../store/read-only.js';
import type { ExportSource } from '../../workers/replay/recording/sources.js';
import type { Session } from './session.js';

export interface ThreadChoice {
  tenant: string;
  agent?: string;
  /** An ISO time. */
  since?: string;
  limit: number;
}

/** The deployment's newest Threads that fit, each as an export that is made when it is read. */
export async function storedThreads(session: Session, choice: ThreadChoice): Promise<ExportSource[]> {
  const { tenant, agent, since, limit } = choice;
  const url =
    variable(process.env, 'PERDURE_DATABASE_URL') ?? `file:${join(session.options.dataDir, 'perdure.db')}`;
  const store = await openReadOnly({ url, schema: postgresSettings(process.env).schema });
  session.defer(() => store.close());
  const threads = await store.read((db) => {
    let found = selectThreads(db, tenant).where('parent', 'is', null).where('lastPosition', '>', 0);
    if (agent !== undefined) found = found.where('agentId', '=', agent);
    if (since !== undefined) found = found.where('createdAt', '>=', since);
    return found.orderBy('createdAt', 'desc').orderBy('id', 'desc').limit(limit).execute();
  });
  if (threads.length === 0)
    throw new PerdureError(
      'not_found',
      `No stored Thread of the tenant ${JSON.stringify(tenant)} fits --agent and --since`,
    );
  return threads.map(({ id: threadId }) => ({
    name: threadId,
    read: () => store.read((db) => text(exportThread(db, { tenant, threadId }, WHOLE_SIGHT))),
  }));
}
