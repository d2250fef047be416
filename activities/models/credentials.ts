import type { LanguageModel } from 'ai';

const SECRET_NAME = /key|token|secret|password|authorization/i;
/** Placeholder keys such as `none` or `ollama` are also ordinary words. */
const MIN_SECRET_LENGTH = 8;
const SECRET_SHAPES = [
  /\b(?:sk-|gsk_|xai-|hf_|AIza)[\w*.-]{7,}[\w*]/g,
  /(?<=\b(?:Bearer|Basic) )[\w*.~+/=-]{16,}/g,
  /(?<=[?&][\w-]{0,20}(?:key|token|secret|sig)=)[^\s&"']+/gi,
  /(?<=:\/\/)[^\s/@]+(?=@)/g,
];

const keys = new WeakMap<object, string>();

/** Names the key of a model whose own settings are hidden behind middleware. */
export const rememberKey = (model: object, key: string): void => void keys.set(model, key);

/** Servers quote the key that they refuse, and the message goes on to the log and to Temporal's history. */
export async function withoutCredentials(text: string, model: LanguageModel): Promise<string> {
  const secrets = [...Object.entries(process.env), ...Object.entries(await headersOf(model))]
    .filter(([name]) => SECRET_NAME.test(name))
    .map(([, value]) =>
      String(value)
        .replace(/^(Bearer|Basic) /, '')
        .trim(),
    )
    .concat(keys.get(model as object) ?? [])
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);
  return [...secrets, ...SECRET_SHAPES].reduce<string>(
    (rest, secret) => rest.replaceAll(secret, '[redacted]'),
    text,
  );
}

/** The AI SDK's providers keep their headers here by convention, outside the interface. */
async function headersOf(model: LanguageModel): Promise<object> {
  try {
    const { headers } = (model as unknown as { config: { headers: unknown } }).config;
    return Object(typeof headers === 'function' ? await (headers as () => unknown)() : headers) as object;
  } catch {
    return {};
  }
}
