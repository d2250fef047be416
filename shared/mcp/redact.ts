import { isJsonObject, type Json } from '../json.js';
import type { Target } from './options.js';

export type Redact = (text: string) => string;

/** Other values, such as a folder's path, must come back as they are. */
const SECRET_NAME =
  /key|token|secret|pass|auth(?!or(?!i[sz]))|cookie|credential|session|jwt|(?<![a-z])(?:pat|sig|pwd)$/i;
/** A shorter value is also an ordinary word. */
const MIN_SECRET_LENGTH = 8;
/** Some hosted servers have the key in their path. */
const KEY_IN_PATH = /^(?=.*\d)[^/]{20,}$/;

function namedValuesOf(target: Target): [name: string, value: string][] {
  if ('url' in target) return [...Object.entries(target.headers), ...new URL(target.url).searchParams];
  const flags = target.args.map((argument, index): [string, string] => {
    const [, name, value = ''] = /^(-[\w-]+)=(.*)$/s.exec(argument) ?? [];
    const before = target.args[index - 1] ?? '';
    return name ? [name, value] : [/^-[\w-]+$/.test(before) ? before : '', argument];
  });
  return [...Object.entries(target.env), ...flags];
}

function secretsIn([name, value]: [string, string]): string[] {
  const password = URL.parse(value)?.password ?? '';
  if (!SECRET_NAME.test(name)) return [password];
  const cookies = /cookie/i.test(name) ? value.split(';').map((pair) => pair.replace(/^[^=]*=/, '')) : [];
  return [password, value, value.replace(/^\w+ +/, ''), ...cookies];
}

/** Hides the credentials that a server was given, should it repeat them. */
export function redactorOf(target: Target): Redact {
  const path = 'url' in target ? new URL(target.url).pathname.split('/') : [];
  const secrets = [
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
