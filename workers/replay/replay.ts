import { modelFromEnvironment } from '../../activities/models/environment-model.js';
import { resolveConfig, type Config } from '../../features/config.js';
import { withModels, type Registry } from '../../shared/config/registry.js';
import { messageOf, parseInput, PerdureError } from '../../shared/errors.js';
import { findAgent } from '../../shared/submissions/submission.js';
import { quoted } from '../../shared/text.js';
import type { ReplayContext } from './playing/player.js';
import { standInRegistry } from './playing/stand-ins.js';
import { readExport, type Recording } from './recording/read-export.js';
import { findSources, type ExportSource } from './recording/sources.js';
import { DEFAULT_CAP_MICROUSD, Spending, UNPRICED_CAP } from './playing/spending.js';
import { tryThread, type Try } from './try-thread.js';
import { ReplaySettings, type ReplayOptions } from './comparing/options.js';
import type { ReplayReport, ThreadReplay } from './report/types.js';

/** One Thread's tries, as they end. */
interface Case {
  source: ExportSource;
  recording?: Promise<Recording>;
  tries: Try[];
  report?: ThreadReplay;
}

function readyRegistry(config: Config, { model, maxCostMicrousd }: ReplaySettings): Registry {
  const registry = resolveConfig(config);
  if (model === 'recorded') return registry;
  const pricesNeededBy = maxCostMicrousd === undefined ? registry.pricesNeededBy : "replay's cost cap";
  return withModels({ ...registry, pricesNeededBy }, modelFromEnvironment);
}

function reportOf({ source, tries }: Case): ThreadReplay {
  const different = tries.filter(({ difference }) => difference);
  const undecided = tries.filter(({ reason }) => reason);
  const counts = { same: tries.length - different.length - undecided.length, different: different.length };
  const common = { source: source.name, tries: counts };
  if (different[0]) return { ...common, status: counts.same > 0 ? 'flaky' : 'different', ...different[0] };
  const failed = undecided.find(({ reason }) => reason?.code !== 'stopped');
  if (failed) return { ...common, status: 'error', ...failed };
  return undecided[0]
    ? { ...common, status: 'skipped', ...undecided[0] }
    : { ...common, status: 'same', ...tries[0] };
}

/** The tries of all the Threads, a few at a time. */
class Batch {
  private done = 0;
  /** Set once the model cannot be reached. Every later try would only wait for it too. */
  private outage?: string;

  constructor(
    private readonly cases: Case[],
    private readonly context: ReplayContext,
  ) {}

  async run(): Promise<void> {
    const { parallel, repeat } = this.context.settings;
    const queue = this.cases.flatMap((each) => Array<Case>(repeat).fill(each)).values();
    const drain = async () => {
      for (const each of queue) this.record(each, await this.attempt(each));
    };
    await Promise.all(Array.from({ length: parallel }, drain));
  }

  private whyStopped(): string | undefined {
    const { signal, spending } = this.context;
    if (signal.aborted) return 'The replay was stopped';
    const cap = spending.reachedCap();
    if (cap) return `The replay reached its ${cap}`;
    return this.outage && `The replay stopped after ${this.outage}`;
  }

  private async attempt(each: Case): Promise<Try> {
    const stopped = (): Try => ({ reason: { code: 'stopped', message: this.whyStopped() ?? '' } });
    if (this.whyStopped()) return stopped();
    try {
      each.recording ??= (async () => readExport(await each.source.read()))();
      const recording = await each.recording;
      findAgent(this.context.registry, recording.agent);
      return (await tryThread(recording, this.context)) ?? stopped();
    } catch (error) {
      const code = error instanceof PerdureError ? error.code : 'internal';
      if (code === 'unavailable') this.outage ??= messageOf(error);
      return { reason: { code, message: messageOf(error) } };
    }
  }

  private record(each: Case, ended: Try): void {
    const { settings, spending } = this.context;
    if (each.tries.push(ended) < settings.repeat) return;
    each.report = reportOf(each);
    each.recording = undefined;
    each.tries = [];
    this.done += 1;
    settings.onProgress?.(each.report, {
      done: this.done,
      total: this.cases.length,
      spentMicrousd: spending.microusd,
    });
  }
}

function notesOn(
  registry: Registry,
  threads: ThreadReplay[],
  { settings, spending, unlisted, unasked }: ReplayContext,
): string[] {
  const notes = [...unlisted].map(
    (name) => `The tools of "${name}" could not be listed, so they are as recorded.`,
  );
  notes.push(...unasked);
  if (spending.unpriced.size > 0)
    notes.push(
      `The config's \`prices\` lacks ${quoted(spending.unpriced)}. Such calls add no cost, and stop at ${UNPRICED_CAP}.`,
    );
  if (settings.model === 'recorded') return notes;
  const withheld = [...registry.agents.values()]
    .filter(({ id }) => threads.some(({ agent }) => agent === id))
    .flatMap(({ providerTools }) => providerTools.map(({ name }) => name))
    .filter((name) => !settings.providerTools.includes(name));
  if (withheld.length > 0)
    notes.push(
      `The model was not offered its provider's own tools, which might act: ${quoted(new Set(withheld))}.`,
    );
  return notes;
}

/**
 * Runs the inputs of exported Threads against a config, and reports where each first differs from its recording.
 * Tools' results come from the recording, so no handler with effects runs. It needs no Temporal and no database.
 */
export async function replay(
  config: Config,
  exported: string | readonly (string | ExportSource)[],
  options: ReplayOptions = {},
): Promise<ReplayReport> {
  const settings = parseInput(ReplaySettings, options);
  const registry = readyRegistry(config, settings);
  const sources = await findSources(typeof exported === 'string' ? [exported] : exported);
  if (sources.length === 0) throw new PerdureError('invalid_input', 'There is no Thread to replay');
  const spending = new Spending(registry.prices, settings.maxCostMicrousd ?? DEFAULT_CAP_MICROUSD);
  const signal = settings.signal ?? new AbortController().signal;
  const context = {
    registry: standInRegistry(registry, settings),
    settings,
    spending,
    signal,
    authorize: registry.authorize,
    unlisted: new Set<string>(),
    unasked: new Set<string>(),
  };
  const cases = sources.map((source): Case => ({ source, tries: [] }));
  await new Batch(cases, context).run();

  const threads = cases.map(({ report }) => report!);
  const counts = { same: 0, different: 0, flaky: 0, error: 0, skipped: 0 };
  for (const { status } of threads) counts[status] += 1;
  return {
    ok: counts.same === threads.length,
    model: settings.model,
    counts,
    spentMicrousd: spending.microusd,
    notes: notesOn(registry, threads, context),
    threads,
  };
}
