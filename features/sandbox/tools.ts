import { z } from 'zod';
import { Name } from '../../shared/identity.js';
import { checked, configError } from '../../shared/schemas/checks.js';
import { inSequence, defineToolkit, type Toolkit } from '../../shared/tools/toolkit.js';
import {
  defineTool,
  ToolError,
  type Tool,
  type ToolContext,
  type ToolOptions,
  refusalsAsToolErrors,
} from '../../shared/tools/tool.js';
import { Argument, WorkspacePath } from './options.js';
import type { Sandbox } from './sandbox.js';
import { UPLOADS } from './uploads.js';
import { describeFile } from '../../shared/files/describe-file.js';
import { inMiB, kindOf, MAX_FILE_BYTES } from '../../shared/files/file.js';
import { preview } from '../../shared/text.js';
import { toolResult } from '../../shared/trace/tool-result.js';
import { HAND_BACK_NOTE, handBack } from '../../activities/runs/hand-back.js';
import { FetchSettings, guardedFetch, type FetchOptions } from '../reader/index.js';

const PAGE_BYTES = 32 * 1024;
const MAX_EDIT_BYTES = 16 * 2 ** 20;
const SLACK_MS = 10_000;

export interface SandboxToolsOptions {
  /** What the tools' names start with. Default `sandbox`. */
  name?: string;
  /** Which kinds of call wait for approval. `write` includes commands that could write. Default: none. */
  approval?: readonly ('write' | 'run')[];
  /** Adds a tool that saves a URL in the workspace, from where `network` allows. Commands gain no network by it. */
  download?: FetchOptions;
  /** Runs a command again if its worker is lost, rather than ask a person. Only for a Sandbox with no network. */
  rerunCommands?: boolean;
}

const Options = z.strictObject({
  name: Name.default('sandbox'),
  approval: z.array(z.enum(['write', 'run'])).default([]),
  download: FetchSettings.optional(),
  rerunCommands: z.boolean().default(false),
});

type Terms = Pick<ToolOptions<z.ZodType, unknown, unknown>, 'execution' | 'timeout' | 'onError' | 'retry'>;

const WHERE_UPLOADS_ARE = `The files that the user sent are in ${UPLOADS}/.`;

const path = WorkspacePath.describe('Relative to the workspace.');

/** With `more`, a character that is cut at the end is left out. */
function textOf(bytes: Buffer, more = false): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes, { stream: more });
  } catch {
    throw new ToolError('The file is not UTF-8 text, or the offset is inside a character');
  }
}

/** Tools for what the Sandbox allows, in the Thread's workspace. A batch's calls run in the order asked. */
export function sandboxTools(sandbox: Sandbox, options: SandboxToolsOptions = {}): Toolkit<Tool> {
  if (typeof sandbox?.files !== 'function')
    throw configError('sandboxTools', 'Expected a Sandbox, such as bubblewrapSandbox makes');
  const { name, approval, download, rerunCommands } = checked('sandboxTools', Options, options);
  const allows = new Set(sandbox.allow);
  if (rerunCommands && allows.has('network'))
    throw configError(
      'sandboxTools',
      'rerunCommands: A command with network access could repeat an effect outside the sandbox',
    );
  if (download && !allows.has('write'))
    throw configError('sandboxTools', 'download: The Sandbox must allow "write"');
  const guarded = new Set(approval);
  // A command can write too.
  if (guarded.has('write') && allows.has('write')) guarded.add('run');

  const tool = <Shape extends z.ZodRawShape>(
    verb: string,
    need: 'read' | 'write' | 'run',
    description: string,
    shape: Shape,
    run: (input: z.output<z.ZodObject<Shape>>, ctx: ToolContext) => Promise<unknown>,
    terms: Terms = {},
  ): Tool[] =>
    allows.has(need)
      ? [
          defineTool({
            name: `${name}_${verb}`,
            description,
            input: z.object(shape),
            execution: need === 'read' ? 'readonly' : 'ordinary',
            approval: need !== 'read' && guarded.has(need),
            timeout: sandbox.timeoutMs + SLACK_MS,
            ...terms,
            run: (input: z.output<z.ZodObject<Shape>>, ctx: ToolContext) =>
              run(input, ctx).catch(refusalsAsToolErrors),
          }),
        ]
      : [];

  const read = tool(
    'read',
    'read',
    'Read a text file. If there is more, call again with `nextOffset`.',
    { path, offset: z.int().min(0).default(0) },
    async ({ path, offset }, ctx) => {
      const bytes = await sandbox.files(ctx).read(path, { offset, length: PAGE_BYTES + 1 });
      const more = bytes.length > PAGE_BYTES;
      const text = textOf(bytes.subarray(0, PAGE_BYTES), more);
      return { text, nextOffset: more ? offset + Buffer.byteLength(text) : null };
    },
  );

  const list = tool(
    'list',
    'read',
    `List a folder. ${WHERE_UPLOADS_ARE}`,
    { path: path.default('.') },
    ({ path }, ctx) => sandbox.files(ctx).list(path),
  );

  async function readWhole(ctx: ToolContext, path: string): Promise<Buffer> {
    const bytes = await sandbox.files(ctx).read(path, { length: MAX_FILE_BYTES + 1 });
    if (bytes.length > MAX_FILE_BYTES) throw new ToolError(`The file is over ${inMiB(MAX_FILE_BYTES)}`);
    return bytes;
  }

  const view = tool(
    'view',
    'read',
    'Look at a PNG, JPEG, GIF or WebP image, or a PDF.',
    { path },
    async ({ path }, ctx) => {
      const data = await readWhole(ctx, path);
      const kind = kindOf(describeFile(data));
      if (kind !== 'image' && kind !== 'pdf')
        throw new ToolError('The file is not a PNG, JPEG, GIF or WebP image, or a PDF');
      return toolResult({ text: 'The file follows.', files: [{ name: path, data }] });
    },
  );

  const give = tool(
    'hand_back',
    'read',
    `Give the user a file of any type. They get no other file of the workspace. ${HAND_BACK_NOTE}`,
    { path },
    async ({ path }, ctx) => handBack(ctx, path, await readWhole(ctx, path)),
  );

  const save = (settings: FetchSettings) =>
    tool(
      'download',
      'write',
      'Save what a URL gives as a file.',
      { url: z.string(), path },
      async ({ url, path }, ctx) => {
        const { bytes, contentType, url: from } = await guardedFetch(settings, url, ctx.signal);
        await sandbox.files(ctx).write(path, bytes);
        return { path, bytes: bytes.length, contentType: preview(contentType), url: from.href };
      },
      // The file is replaced in one step, so a download that fails has changed nothing.
      { execution: 'idempotent', onError: 'report', retry: {}, timeout: settings.limits.timeout + SLACK_MS },
    );

  const write = tool(
    'write',
    'write',
    'Create or replace a text file.',
    { path, text: z.string() },
    async ({ path, text }, ctx) => {
      await sandbox.files(ctx).write(path, text);
      return 'Written.';
    },
    { execution: 'idempotent' },
  );

  const edit = tool(
    'edit',
    'write',
    'Replace a text that occurs exactly once in a file.',
    { path, find: z.string().min(1), replace: z.string() },
    async ({ path, find, replace }, ctx) => {
      const files = sandbox.files(ctx);
      const bytes = await files.read(path, { length: MAX_EDIT_BYTES + 1 });
      if (bytes.length > MAX_EDIT_BYTES) throw new ToolError('A file over 16 MiB cannot be edited');
      const text = textOf(bytes);
      const at = text.indexOf(find);
      if (at < 0) throw new ToolError('`find` does not occur in the file');
      if (text.includes(find, at + 1))
        throw new ToolError('`find` occurs more than once. Give more of its surroundings');
      await files.write(path, text.slice(0, at) + replace + text.slice(at + find.length));
      return 'Edited.';
    },
  );

  const remove = tool(
    'remove',
    'write',
    'Remove a file or an empty folder.',
    { path },
    async ({ path }, ctx) => {
      await sandbox.files(ctx).remove(path);
      return 'Removed.';
    },
  );

  const run = tool(
    'run',
    'run',
    `Run a shell command in the workspace, for at most ${sandbox.timeoutMs / 1000} s, ` +
      `${allows.has('network') ? 'with' : 'without'} network access. Only the workspace's files outlast it.` +
      (allows.has('read') ? ` ${WHERE_UPLOADS_ARE}` : '') +
      (rerunCommands ? ' After a crash it is run again, so write it to be safe to repeat.' : ''),
    { command: Argument },
    ({ command }, ctx) => sandbox.processes(ctx).run('/bin/sh', ['-c', '--', command]),
    rerunCommands ? { execution: 'idempotent' } : {},
  );

  const tools = [
    read,
    list,
    view,
    give,
    write,
    download ? save(download) : [],
    allows.has('read') ? edit : [],
    remove,
    allows.has('read') ? run.map((each) => ({ ...each, hasUploads: true })) : run,
  ].flat();
  return defineToolkit({ name, tools: inSequence(`sandbox ${name}`, tools) });
}
