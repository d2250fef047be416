import { z } from 'zod';
import { describeFields, fieldErrors } from '../../shared/errors.js';
import { MAX_FILES } from '../../shared/files/file.js';
import { asText, canonicalJson, isTooDeep, JsonValue, MAX_JSON_DEPTH, type Json } from '../../shared/json.js';
import { toolResult, type RichResult } from '../../shared/trace/tool-result.js';
import { citable, type Citing, type Said } from './citable.js';
import { McpFailure } from './failure.js';
import { mapStrings, type Redact } from './redact.js';

const Text = z.string().nullish();
const fields = z.object({
  text: Text,
  data: Text,
  blob: Text,
  mimeType: Text,
  uri: Text,
  name: Text,
  description: Text,
});

/** Any type of block is accepted: the tool has run, so one that is unknown must not lose the rest. */
const Block = fields.extend({ type: z.string(), resource: fields.nullish() });
type Block = z.infer<typeof Block>;

const CallResult = z.object({
  content: z.array(Block).nullish(),
  structuredContent: JsonValue.optional(),
  isError: z.boolean().nullish(),
});

/** What providers take, and what one result may hold. */
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
const MAX_BYTES = 5 * 2 ** 20;
const TEXT_TYPES = /^text\/|[/+](json|xml)\b/;

function readBlocks(blocks: Block[]) {
  const images: { data: Buffer; mime: string }[] = [];
  const files: { name: string; data: Buffer }[] = [];
  /** What stands for each base64 text, where the structured content repeats it. */
  const standIns = new Map<string, string>();

  function binary(base64: string, mime: string): string {
    const data = Buffer.from(base64, 'base64');
    if (TEXT_TYPES.test(mime)) return data.toString();
    const fits = data.length > 0 && data.length <= MAX_BYTES && images.length + files.length < MAX_FILES;
    let note = `(${data.length} bytes of ${mime}, which cannot be shown)`;
    if (fits && IMAGE_TYPES.includes(mime)) note = `(image ${images.push({ data, mime })})`;
    if (fits && mime === 'application/pdf') {
      const name = `document-${files.length + 1}.pdf`;
      files.push({ name, data });
      note = `(${name})`;
    }
    if (base64 !== '') standIns.set(base64, note);
    return note;
  }

  const texts = blocks.map((block) => {
    const { text, data, blob, mimeType, uri, name, description } = block.resource ?? block;
    const base64 = data ?? blob;
    const mime = mimeType?.toLowerCase() ?? 'application/octet-stream';
    const body = text ?? (base64 == null ? undefined : binary(base64, mime));
    if (uri == null) return body ?? `(content of the type "${block.type}", which cannot be shown)`;
    const heading = ['Resource', uri, name && `"${name}"`, mimeType && `(${mimeType})`]
      .filter(Boolean)
      .join(' ');
    return [heading, body ?? description].filter(Boolean).join('\n');
  });
  return { texts, images, files, standIns };
}

function saidIn(block: Block, shown: string, redact: Redact): Said {
  const { text, blob, mimeType, uri, name } = block.resource ?? block;
  const body =
    text ?? (blob && TEXT_TYPES.test(mimeType ?? '') ? Buffer.from(blob, 'base64').toString() : null);
  const redacted = (each: string | null | undefined) => (each == null ? undefined : redact(each));
  return { text: redact(shown), body: redacted(body), uri: redacted(uri), name: redacted(name) };
}

/** Servers send structured content a second time as text, for clients that cannot read it. */
function repeats(text: string, data: Json): boolean {
  if (Object.values(Object(data) as object).includes(text)) return true;
  try {
    return canonicalJson(JSON.parse(text)) === canonicalJson(data);
  } catch {
    return false;
  }
}

/** A server's answer to `tools/call`, as a handler's result. One with `isError` is thrown. */
export function callResult(answer: unknown, redact: Redact, citing?: Citing): RichResult<Json> {
  const unusable = (why: string) => new Error(`The tool ran, but its result cannot be used: ${why}`);
  if (isTooDeep(answer)) throw unusable(`it is nested more than ${MAX_JSON_DEPTH} deep`);
  const parsed = CallResult.safeParse(answer);
  if (!parsed.success) throw unusable(describeFields(fieldErrors(parsed.error)));
  const { content, structuredContent = null, isError } = parsed.data;
  const { texts, images, files, standIns } = readBlocks(content ?? []);
  const whole = texts.join('\n\n');
  const text = structuredContent !== null && repeats(whole, structuredContent) ? '' : redact(whole);
  const data = mapStrings(structuredContent, (each) => standIns.get(each) ?? redact(each));
  if (!isError && citing) {
    const blocks =
      text === '' ? [] : (content ?? []).map((block, index) => saidIn(block, texts[index]!, redact));
    return toolResult({ ...citable(citing, blocks, data), data, images, files });
  }
  if (!isError) return toolResult({ text: text === '' ? undefined : text, data, images, files });
  const said = [text, data === null ? '' : asText(data)].filter(Boolean).join('\n\n');
  throw new McpFailure(
    'reported',
    'its tool reported an error',
    said || 'The tool failed, and did not say why',
  );
}
