import { type Command, InvalidArgumentError, Option } from 'commander';
import { Milliseconds, MAX_TIMER_MS } from '../../shared/duration.js';
import { messageOf } from '../../shared/errors.js';
import { parseExactJson } from '../../shared/exact-json.js';
import { type Caller, Key, LOCAL_CALLER } from '../../shared/identity.js';
import type { Json } from '../../shared/json.js';
import { shellWord } from './output.js';

export interface JsonOption {
  json?: boolean;
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('A port is a number up to 65535; 0 means any free one.');
}

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 1 to 999999.');
}

function parseTimeout(text: string): number {
  const { data } = Milliseconds.safeParse(/^[\d.]+$/.test(text) ? `${text}s` : text);
  if (data !== undefined && data <= MAX_TIMER_MS) return data;
  throw new InvalidArgumentError('Give a duration of up to 24 days, such as 30s or 5m.');
}

function parseKey(text: string): string {
  const problem = Key.safeParse(text).error?.issues[0];
  if (problem) throw new InvalidArgumentError(`${problem.message}.`);
  return text;
}

export function parseJson(text: string): Json {
  try {
    return parseExactJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw new InvalidArgumentError(`${error.message}.`);
    throw new InvalidArgumentError(`It is not JSON: ${messageOf(error)}`);
  }
}

const DEFAULT_DATA_DIR = '.perdure';

export const jsonOption = () => new Option('--json', 'print the result, or the error, as one line of JSON');

export interface ListenOptions {
  port: number;
  host: string;
}
export const listenOptions = () => [
  new Option('-p, --port <port>', "the API's port; 0 for any free one")
    .env('PORT')
    .argParser(parsePort)
    .default(3000),
  new Option('--host <address>', 'the address that the API listens on')
    .env('PERDURE_HOST')
    .default('127.0.0.1'),
];

export interface ProjectOptions extends JsonOption {
  config?: string;
  dataDir: string;
}
export const projectOptions = () => [
  new Option('-c, --config <file>', 'the config (default: temporal.config.ts, .js or .mjs)').env(
    'PERDURE_CONFIG',
  ),
  new Option('--data-dir <folder>', "holds the default database and the dev server's files")
    .env('PERDURE_DATA_DIR')
    .default(DEFAULT_DATA_DIR),
  jsonOption(),
];

export interface StoreOptions extends ProjectOptions {
  tenant: string;
}
export const storeOptions = () => [
  ...projectOptions(),
  new Option('--tenant <id>', 'the tenant to act in').argParser(parseKey).default(LOCAL_CALLER.tenant),
];

export interface CallerOptions extends StoreOptions {
  as: string;
}
export const callerOptions = () => [
  ...storeOptions(),
  new Option('--as <principal>', 'who is recorded as acting')
    .argParser(parseKey)
    .default(LOCAL_CALLER.principal.id),
];

export const callerOf = ({ tenant, as }: CallerOptions): Caller => ({ tenant, principal: { id: as } });

export const outOption = () =>
  new Option('-o, --out <folder>', 'save the files that the agent hands back here, replacing none');

export interface WaitOptions {
  out?: string;
  timeout?: number;
  quiet?: boolean;
  worker: boolean;
}
export const waitOptions = () => [
  new Option('--timeout <duration>', 'stop waiting after this long, such as 30s or 5m').argParser(
    parseTimeout,
  ),
  outOption(),
  new Option('-q, --quiet', 'show no progress'),
  new Option('--no-worker', 'start nothing, and leave the Run to the workers that are up'),
];

export function addOptions(command: Command, ...groups: (() => Option[])[]): Command {
  for (const option of groups.flatMap((group) => group())) command.addOption(option);
  return command;
}

/** A command to suggest, aimed at the same project and tenant as the one that is running. */
export function commandLine(words: string[], { config, dataDir, tenant }: StoreOptions): string {
  return [
    'perdure',
    ...words,
    ...(config === undefined ? [] : ['--config', config]),
    ...(dataDir === DEFAULT_DATA_DIR ? [] : ['--data-dir', dataDir]),
    ...(tenant === LOCAL_CALLER.tenant ? [] : ['--tenant', tenant]),
  ]
    .map(shellWord)
    .join(' ');
}
