import { z } from 'zod';
import { describeIssues, messageOf, PerdureError } from '../../../shared/errors.js';
import type { Principal } from '../../../shared/identity.js';
import { isJsonObject, JsonRecord, tryJson } from '../../../shared/json.js';
import { ToolDeclaration } from '../../../shared/models/model-call.js';
import { completeEvent, type EventDraft, type ThreadEvent } from '../../../shared/trace/events.js';

/** What a replay needs of one export. */
export interface Recording {
  tenant: string;
  threadId: string;
  agent: string;
  owner: string;
  events: ThreadEvent[];
  /** The logs of its Subagents' Threads, at every depth, by Thread id. */
  descendants: Map<string, ThreadEvent[]>;
  /** By Submission id. Release 0.1.0 exported only each principal's id. */
  principals: Map<string, Principal>;
  /** By Submission id: the tools that an AG-UI page sent with it. */
  frontEndTools: Map<string, ToolDeclaration[]>;
  blobs: Map<string, string>;
  files: Map<string, Buffer>;
}

const FORMAT = 1;

const Header = z.object({
  record: z.literal('export'),
  format: z.int(),
  tenant: z.string(),
  threadId: z.string(),
  withheld: z.boolean().optional(),
});

const ExportedPrincipal = z.object({
  id: z.string(),
  roles: z.array(z.string()).optional(),
  claims: JsonRecord.optional(),
});

const Stamped = z.looseObject({ type: z.string(), seq: z.int(), offset: z.int(), ts: z.string() });

const UsedRecord = z.discriminatedUnion('record', [
  z.object({ record: z.literal('thread'), id: z.string(), agent: z.string(), owner: z.string() }),
  z.object({
    record: z.literal('submission'),
    submissionId: z.string(),
    principal: ExportedPrincipal.optional(),
    frontEndTools: z.array(ToolDeclaration).optional(),
  }),
  z.object({ record: z.literal('event'), threadId: z.string(), event: Stamped }),
  z.object({ record: z.literal('blob'), id: z.string(), text: z.string() }),
  z.object({ record: z.literal('file'), id: z.string(), data: z.string() }),
]);
const USED_KINDS = new Set<unknown>(UsedRecord.options.map(({ shape }) => shape.record.value));

const refusal = (message: string) => new PerdureError('invalid_input', message);

function readHeader(line = '') {
  const { data: header } = Header.safeParse(tryJson(line));
  if (!header) throw refusal('It is not the export of a Thread. Make one with `perdure export <thread>`');
  if (header.format > FORMAT)
    throw refusal(
      `It has export format ${header.format}, and this Perdure reads up to ${FORMAT}. Upgrade Perdure`,
    );
  if (header.withheld)
    throw refusal(
      "It was exported by the Thread's owner, who is not shown all of the log. Export it as an operator",
    );
  return header;
}

function addRecord(recording: Recording, record: z.output<typeof UsedRecord>): void {
  if (record.record === 'thread' && record.id === recording.threadId)
    Object.assign(recording, { agent: record.agent, owner: record.owner });
  if (record.record === 'submission' && record.principal)
    recording.principals.set(record.submissionId, record.principal);
  if (record.record === 'submission' && record.frontEndTools)
    recording.frontEndTools.set(record.submissionId, record.frontEndTools);
  if (record.record === 'blob') recording.blobs.set(record.id, record.text);
  if (record.record === 'file') recording.files.set(record.id, Buffer.from(record.data, 'base64'));
  if (record.record !== 'event') return;
  const event = completeEvent(record.event as EventDraft) as ThreadEvent;
  const { threadId } = record;
  if (threadId === recording.threadId) recording.events.push(event);
  else if (recording.descendants.has(threadId)) recording.descendants.get(threadId)!.push(event);
  else recording.descendants.set(threadId, [event]);
}

/** Returns the line's kind of record. */
function readLine(recording: Recording, line: string): unknown {
  const record: unknown = JSON.parse(line);
  const kind = isJsonObject(record) ? record.record : undefined;
  if (kind === 'export') throw new Error('A second export begins. Keep each in a file of its own');
  if (USED_KINDS.has(kind)) addRecord(recording, UsedRecord.parse(record));
  return kind;
}

/** Reads an export's JSON Lines. Hashes are not checked, so that a test case may be edited, as to remove a name. */
export function readExport(text: string): Recording {
  const lines = text
    .split('\n')
    .map((line, index) => ({ line: line.trim(), number: index + 1 }))
    .filter(({ line }) => line !== '');
  const { tenant, threadId } = readHeader(lines[0]?.line);
  const recording: Recording = {
    tenant,
    threadId,
    agent: '',
    owner: '',
    events: [],
    descendants: new Map(),
    principals: new Map(),
    frontEndTools: new Map(),
    blobs: new Map(),
    files: new Map(),
  };
  let lastKind: unknown;
  for (const { line, number } of lines.slice(1)) {
    try {
      lastKind = readLine(recording, line);
    } catch (error) {
      throw refusal(
        `Line ${number}: ${error instanceof z.ZodError ? describeIssues(error) : messageOf(error)}`,
      );
    }
  }
  if (lastKind !== 'end')
    throw refusal('It was cut short: its last record is not `end`. Export the Thread again');
  if (recording.events[0]?.type !== 'opened') throw refusal('Its log does not begin with an `opened` event');
  return recording;
}
