import { isJsonObject, type Json } from '../../shared/json.js';
import type { Target } from './options.js';

export type Redact = (text: string) => string;

/** Other values, such as a folder's path, must come back as they are. */
const SECRET_NAME =
  /key|token|secret|pass|auth(?!or(?!i[sz]))|cookie|credential|session|jwt|(?<![a-z])(?:pat|sig|pwd)$/i;
/** A shorter value is also an ordinary word. */
const MIN_SECRET_LENGTH = 8;
/** Some hosted servers have the key in their path. */
const KEY_IN_PATH = /^(?=.*\d)[^/]{20,}$/;

type NamedValue = [name: string, value: string];

/** Reads `--flag=value`, and what a launcher passes on: `NAME=value` or `Header: value`. */
function namedIn(text: string): NamedValue[] {
  const [, name, value = ''] = /^([\w-]+)(?:=|:(?!\/\/))\s*(.*)$/s.exec(text) ?? [];
  return name ? [[name, value]] : [];
}

function namedValuesOf(target: Target): NamedValue[] {
  if ('url' in target) return [...Object.entries(target.headers), ['', target.url]];
  const flags = target.args.map((argument, index): NamedValue => {
    const [joined] = argument.startsWith('-') ? namedIn(argument) : [];
    const before = target.args[index - 1] ?? '';
    return joined ?? [/^-[\w-]+$/.test(before) ? before : '', argument];
  });
  return [...Object.entries(target.env), ...flags, ...flags.flatMap(([, value]) => namedIn(value))];
}

function secretsByName([name, value]: NamedValue): string[] {
  if (!SECRET_NAME.test(name)) return [];
  const cookies = /cookie/i.test(name) ? value.split(';').map((pair) => pair.replace(/^[^=]*=/, '')) : [];
  return [value, value.replace(/^\w+ +/, ''), ...cookies];
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function secretsIn(named: NamedValue): string[] {
  const { password = '', searchParams = [] } = URL.parse(named[1]) ?? {};
  return [password, decoded(password), ...[named, ...searchParams].flatMap(secretsByName)];
}

/** Hides the credentials that a server was given, should it repeat them. */
export function redactorOf(target: Target, tokens: string[] = []): Redact {
  const path = 'url' in target ? new URL(target.url).pathname.split('/') : [];
  const secrets = [
    ...tokens,
    ...namedValuesOf(target).flatMap(secretsIn),
    ...path.filter((part) => KEY_IN_PATH.test(part)),
  ]
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)]);
  const longestFirst = [...new Set(secrets)].sort((a, b) => b.length - a.length);
  return (text) => longestFirst.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
}

/** A copy of `value` with every string and key passed through `change`. */
export function mapStrings(value: Json, change: Redact): Json {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [change(key), mapStrings(item, change)]),
  );
}
