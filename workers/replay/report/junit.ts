import type { ReplayReport, ThreadReplay } from './types.js';
import { markup } from './markup.js';
import { problemOf, usageChange } from './words.js';

function resultOf(thread: ThreadReplay) {
  const { status, difference, reason } = thread;
  const problem = problemOf(thread);
  if (difference) return markup`<failure type="${difference.kind}" message="${problem}">${problem}</failure>`;
  if (status === 'error')
    return markup`<error type="${reason?.code}" message="${problem}">${problem}</error>`;
  return status === 'skipped' && markup`<skipped message="${problem}"/>`;
}

function testCase(thread: ThreadReplay) {
  const { source, agent = 'replay', usage } = thread;
  const output = usage && markup`<system-out>${usageChange(usage)}</system-out>`;
  return markup`    <testcase classname="${agent}" name="${source}">${resultOf(thread)}${output}</testcase>\n`;
}

export function junitReport({ threads, counts }: ReplayReport): string {
  const failures = counts.different + counts.flaky;
  const totals = markup`tests="${threads.length}" failures="${failures}" errors="${counts.error}"`;
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totals}>
  <testsuite name="perdure replay" ${totals} skipped="${counts.skipped}">
${threads.map(testCase)}  </testsuite>
</testsuites>
`.text;
}
