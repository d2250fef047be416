import { groupBy } from '../../../shared/collections.js';
import { sha256 } from '../../../shared/hash.js';
import { asText, type Json } from '../../../shared/json.js';
import type { TranscriptEntry } from '../../../shared/runs/transcript.js';
import { clip } from '../../../shared/text.js';
import type { ReplayReport, ThreadReplay } from './types.js';
import { markup, Markup } from './markup.js';
import { PAGE_STYLE } from './page-style.js';
import { problemOf, summaryLine, totalUsage, usageChange } from './words.js';

const TEXT_CHARACTERS = 6000;
const RESULT_CHARACTERS = 1500;

type Call = Extract<TranscriptEntry, { role: 'assistant' }>['toolCalls'][number];

const shown = (value: Json) => clip(asText(value), TEXT_CHARACTERS);

const fileNames = (files: { name: string }[] = []) => files.map(({ name }) => `\nFile: ${name}`).join('');

function resultText({ result }: Call): string {
  if (!result) return 'No result.';
  const { error, text, data, elements, files } = result;
  const sources = elements.map((element) => element.text ?? element.id);
  const parts = [error && `Error: ${error}`, text, data !== null && asText(data), ...sources];
  return clip(parts.filter(Boolean).join('\n'), RESULT_CHARACTERS) + fileNames(files);
}

/** The call that differs on one side, and the one that it is compared with on the other. */
interface Marked {
  id: string | undefined;
  other: Call | undefined;
}

const argumentLines = (call: Call) =>
  clip(JSON.stringify(call.arguments, null, 2), TEXT_CHARACTERS).split('\n');

function callView(call: Call, { id, other }: Marked) {
  const result = markup`<pre class="soft">${resultText(call)}</pre>`;
  if (call.id !== id) {
    const summary = markup`<summary><b>${call.name}</b> ${clip(JSON.stringify(call.arguments), 160)}</summary>`;
    return markup`<details class="entry call">${summary}<pre>${argumentLines(call).join('\n')}</pre>${result}</details>`;
  }
  const shared = new Set(other?.name === call.name ? argumentLines(other) : []);
  const lines = argumentLines(call).map((line) => [
    shared.has(line) ? line : markup`<mark>${line}</mark>`,
    '\n',
  ]);
  return markup`<details class="entry call marked" open><summary><b>${call.name}</b></summary><pre>${lines}</pre>${result}</details>`;
}

const findCall = (entries: TranscriptEntry[], id: string | undefined) =>
  entries
    .flatMap((entry) => (entry.role === 'assistant' ? entry.toolCalls : []))
    .find((call) => call.id === id);

function entryView(entry: TranscriptEntry, marked: Marked) {
  if (entry.role === 'user')
    return markup`<div class="entry input">${shown(entry.input)}${fileNames(entry.files)}</div>`;
  if (entry.role === 'staff')
    return markup`<div class="entry"><b>${entry.name}:</b> ${shown(entry.text)}</div>`;
  if (entry.role === 'assistant') {
    const text = entry.text !== '' && markup`<div class="entry">${shown(entry.text)}</div>`;
    return [text, entry.toolCalls.map((call) => callView(call, marked))];
  }
  const { outcome, failure, finishReason, output } = entry.settlement;
  // An ordinary answer is the reply above.
  if (finishReason === 'stop') return false;
  const detail =
    failure?.message ?? (finishReason === 'completion-tool' ? shown(output ?? null) : finishReason);
  return markup`<div class="entry soft">${outcome}${detail && `: ${detail}`}</div>`;
}

/** One row for each input, with all that follows it. */
function rowsOf(entries: TranscriptEntry[]) {
  let row: string | null = null;
  return groupBy(entries, (entry) => {
    if (entry.role === 'user') row = entry.submissionId;
    return row;
  });
}

function sideBySide(
  { source, difference }: ThreadReplay,
  conversation: NonNullable<ThreadReplay['conversation']>,
) {
  const { beforeCallId, afterCallId } = difference ?? {};
  const markedBefore = { id: beforeCallId, other: findCall(conversation.after, afterCallId) };
  const markedAfter = { id: afterCallId, other: findCall(conversation.before, beforeCallId) };
  const [before, after] = [rowsOf(conversation.before), rowsOf(conversation.after)];
  const rows = [...before].map(([id, recorded]) => {
    const replayed = after.get(id)?.map((entry) => entryView(entry, markedAfter));
    const isHere = difference && difference.submissionId === id;
    const problem =
      isHere && markup`<p class="marked problem" id="${anchorOf(source)}">${difference.message}</p>`;
    const left = recorded.map((entry) => entryView(entry, markedBefore));
    const right = replayed ?? markup`<p class="soft">Not replayed.</p>`;
    return markup`<tr><td>${left}</td><td>${right}${problem}</td></tr>\n`;
  });
  return markup`<table><thead><tr><th>Recorded</th><th>Replayed</th></tr></thead><tbody>${rows}</tbody></table>`;
}

const anchorOf = (source: string) => `at-${sha256(source).slice(0, 12)}`;

function threadView(thread: ThreadReplay, isOpen: boolean) {
  const { source, status, agent, usage, conversation, difference } = thread;
  const facts = [agent, usage && usageChange(usage)].filter(Boolean).join(' · ');
  const link = difference?.submissionId && markup` <a href="#${anchorOf(source)}">Show</a>`;
  const problem = status !== 'same' && markup`<span class="problem">${problemOf(thread)}${link}</span>`;
  const heading = markup`<span class="status ${status}">${status}</span> <b>${source}</b> <span class="soft">${facts}</span>${problem}`;
  if (!conversation) return markup`<div class="thread">${heading}</div>\n`;
  return markup`<details class="thread"${isOpen && markup` open`}><summary>${heading}</summary>${sideBySide(thread, conversation)}</details>\n`;
}

const ORDER: ThreadReplay['status'][] = ['different', 'flaky', 'error', 'skipped', 'same'];

/** One page that needs no script and loads nothing. The Threads that differ come first. */
export function htmlReport(report: ReplayReport): string {
  const threads = ORDER.flatMap((status) => report.threads.filter((thread) => thread.status === status));
  const isAlone = threads.length === 1 || report.counts.different + report.counts.flaky === 1;
  const lines = [totalUsage(report), ...report.notes].map(
    (line) => line && markup`<p class="soft">${line}</p>`,
  );
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Perdure replay</title>
<style>${new Markup(PAGE_STYLE)}</style>
<header><h1>Replay</h1><p>${summaryLine(report)}</p>${lines}</header>
<main>
${threads.map((thread, index) => threadView(thread, isAlone && index === 0))}</main>
</html>
`.text;
}
