import { modelFromEnvironment } from '../../activities/models/environment-model.js';
import { resolveConfig } from '../../features/config.js';
import { withModels, type Registry } from '../../shared/config/registry.js';
import { quoted } from '../../shared/text.js';
import { loadConfig } from '../session/load-config.js';
import type { ProjectOptions } from '../terminal/options.js';
import { count } from '../terminal/output.js';
import { checkModel, modelsOf } from './check-models.js';
import { checkDatabase, checkTemporal } from './check-services.js';
import { failed, ok, type Finding } from './finding.js';

/** Goes on after a failure, so that one run tells of them all. */
export async function* examine(options: ProjectOptions & { models: boolean }): AsyncGenerator<Finding> {
  let registry: Registry | undefined;
  try {
    registry = withModels(resolveConfig(await loadConfig(options.config)), () => modelFromEnvironment());
    const ids = [...registry.agents.keys()];
    yield { subject: 'Config', ...ok(`${count(ids.length, 'agent')}: ${quoted(ids)}`) };
  } catch (error) {
    yield { subject: 'Config', ...failed(error) };
  }
  yield { subject: 'Database', ...(await checkDatabase(options).catch(failed)) };
  yield { subject: 'Temporal', ...(await checkTemporal(options).catch(failed)) };
  if (!registry || !options.models) return;
  for (const [model, place] of modelsOf(registry)) yield* checkModel(model, place);
}
