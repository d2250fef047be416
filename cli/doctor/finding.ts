import { messageOf } from '../../shared/errors.js';
import { oneLine } from '../terminal/output.js';

/** The result of one check. A `warning` tells of something that works, but less well than it could. */
export interface Finding {
  subject: string;
  status: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
}

export type Verdict = Omit<Finding, 'subject'>;

export const ok = (detail: string): Verdict => ({ status: 'ok', detail });
export const warning = (detail: string): Verdict => ({ status: 'warning', detail });
export const skipped = (detail: string): Verdict => ({ status: 'skipped', detail });
export const failed = (why: unknown): Verdict => ({ status: 'failed', detail: oneLine(messageOf(why)) });
