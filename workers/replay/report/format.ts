import { parseInput } from '../../../shared/errors.js';
import { z } from 'zod';
import type { ReplayReport, ThreadReplay } from './types.js';
import { junitReport } from './junit.js';
import { htmlReport } from './page.js';
import { problemOf, summaryLine, totalUsage, usageChange } from './words.js';

function threadLines(thread: ThreadReplay): string[] {
  const { status, source, usage } = thread;
  const heading = `${status.padEnd(9)}  ${source}${usage ? `  (${usageChange(usage)})` : ''}`;
  return status === 'same' ? [heading] : [heading, problemOf(thread).replace(/^/gm, ' '.repeat(11))];
}

/** What needs attention comes last, where a terminal shows it. Skipped Threads share their reason. */
function textReport(report: ReplayReport): string {
  const { threads, notes } = report;
  const listed = (['same', 'error', 'flaky', 'different'] as const).flatMap((wanted) =>
    threads.filter(({ status }) => status === wanted).flatMap(threadLines),
  );
  const stops = new Set(
    threads.filter(({ status }) => status === 'skipped').map((thread) => `${problemOf(thread)}.`),
  );
  const totals = [summaryLine(report), totalUsage(report) ?? [], ...stops, ...notes].flat();
  return [listed, totals]
    .filter(({ length }) => length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

const FORMATS = { text: textReport, junit: junitReport, html: htmlReport };

/** A report as text, as JUnit XML, or as one HTML page with the conversations side by side. */
export function formatReplay(report: ReplayReport, format: 'text' | 'junit' | 'html' = 'text'): string {
  return FORMATS[parseInput(z.enum(['text', 'junit', 'html']), format, 'format')](report);
}
