import { z } from 'zod';
import { describeFields, fieldErrors } from '../../shared/errors.js';
import { digestOf, sha256 } from '../../shared/hash.js';
import { isTooDeep, JsonRecord, MAX_JSON_DEPTH, type JsonObject } from '../../shared/json.js';
import { McpFailure } from './failure.js';
import { mapStrings, type Redact } from './redact.js';
import { MAX_MESSAGE_BYTES, tooLarge } from './transport.js';

/** Looser than the protocol, so that a tool which lacks a schema does not cost a server all its others. */
export const ListedTool = z
  .object({
    name: z.string(),
    title: z.string().nullish(),
    description: z.string().nullish(),
    inputSchema: JsonRecord.nullish(),
    annotations: z.object({ readOnlyHint: z.unknown(), idempotentHint: z.unknown() }).partial().nullish(),
    execution: z.object({ taskSupport: z.unknown() }).partial().nullish(),
  })
  .transform(({ name, title, description, inputSchema, annotations, execution }) => {
    // Providers refuse an object schema without `properties`.
    const schema: JsonObject = { properties: {}, ...inputSchema, type: 'object' };
    delete schema.$schema;
    const hinted: 'readonly' | 'idempotent' | 'ordinary' =
      annotations?.readOnlyHint === true
        ? 'readonly'
        : annotations?.idempotentHint === true
          ? 'idempotent'
          : 'ordinary';
    return {
      name,
      description: description ?? title ?? '',
      inputSchema: schema,
      hinted,
      needsTask: execution?.taskSupport === 'required',
      version: digestOf([name, schema]).slice(0, 12),
    };
  });
export type ListedTool = z.output<typeof ListedTool>;

/** What a call is bound to. `server` is the toolkit's name. */
export type ToolIdentity = Pick<ListedTool, 'name' | 'version' | 'hinted'> & { server: string };

export type Listing = ReadonlyMap<string, ListedTool>;

const MAX_NAME = 64;
const HASH_LENGTH = 8;

/** Gives each of a server's names one that every provider accepts. The order of the list does not matter. */
export function toolNamer(prefix: string, names: readonly string[]): (name: string) => string {
  const plain = (name: string) => `${prefix}_${name.replace(/[^\w-]/gu, '_')}`;
  const uses = new Map<string, number>();
  for (const name of names) uses.set(plain(name), (uses.get(plain(name)) ?? 0) + 1);
  return (name) => {
    const wanted = plain(name);
    const isOwn = wanted === `${prefix}_${name}` || uses.get(wanted) === 1;
    if (isOwn && wanted.length <= MAX_NAME) return wanted;
    return `${wanted.slice(0, MAX_NAME - HASH_LENGTH - 1)}_${sha256(name).slice(0, HASH_LENGTH)}`;
  };
}

const MAX_TOOLS = 5000;
export const MAX_PAGES = 1000;

/** A tool is called by its name, so that stays whole even where a weak password, such as "postgres", is part of it. */
function pageSchema(redact: Redact) {
  const hide = ({ name, ...rest }: Record<string, unknown>): unknown => ({
    ...(mapStrings(rest as JsonObject, redact) as JsonObject),
    name,
  });
  return z.object({ tools: z.array(z.looseObject({}).transform(hide).pipe(ListedTool)) });
}

const refused = (why: string) => new McpFailure('refused', why);

/** Reads every page of a server's tools. Of two with one name, the later stands. */
export async function listTools(
  readPage: (cursor?: string) => Promise<Record<string, unknown>>,
  redact: Redact,
): Promise<Listing> {
  const tools = new Map<string, ListedTool>();
  const Page = pageSchema(redact);
  let cursor: string | undefined;
  for (let pages = 0, size = 0; pages < MAX_PAGES; pages++) {
    const page = await readPage(cursor);
    if (isTooDeep(page)) throw refused(`its list is nested more than ${MAX_JSON_DEPTH} deep`);
    size += JSON.stringify(page).length;
    if (size > MAX_MESSAGE_BYTES) throw tooLarge();
    const parsed = Page.safeParse(page);
    if (!parsed.success) throw refused(`its list is not valid: ${describeFields(fieldErrors(parsed.error))}`);
    for (const tool of parsed.data.tools) tools.set(tool.name, tool);
    if (tools.size > MAX_TOOLS) throw refused(`it has more than ${MAX_TOOLS} tools`);
    if (typeof page.nextCursor !== 'string' || page.nextCursor === '') return tools;
    cursor = page.nextCursor;
  }
  throw refused(`its list has more than ${MAX_PAGES} pages`);
}
