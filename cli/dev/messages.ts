import type { ErrorCode } from '../../shared/errors.js';
import type { Temporal } from '../session/temporal.js';
import type { ListenOptions, ProjectOptions } from '../terminal/options.js';

/** The one argument of a version's process. */
export interface Launch {
  options: ProjectOptions & ListenOptions;
  /** The first version prints the banner, and tries the agent that the command names. */
  first?: { agent?: string; input?: string };
}

/** What a version runs on. */
export interface Surroundings extends Omit<Temporal, 'server'> {
  uiUrl?: string;
  /** The API's lasting address. */
  url: string;
}

/** A version's own ports, which `dev` forwards to. */
export interface Ports {
  api: number;
  metrics?: number;
}

export type Order = { type: 'start'; surroundings: Surroundings } | { type: 'stop' };

export type Report =
  | { type: 'loaded' }
  | { type: 'serving'; ports: Ports }
  | { type: 'draining' }
  | { type: 'failed'; code?: ErrorCode; message: string };
