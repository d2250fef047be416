import { kindOf } from '../../shared/files/file.js';
import type { Json } from '../../shared/json.js';
import type { DurableToolContext, Tool } from '../../shared/tools/tool.js';
import type { ToolResult } from '../../shared/trace/events.js';
import type { DataOf } from '../../shared/trace/tool-result.js';
import { BROKER, type Brokered } from './durable-context.js';
import { isStopped } from '../../shared/trace/guard-decision.js';

export interface InvocationResult<Data> extends Pick<ToolResult, 'text' | 'elements' | 'images'> {
  data: Data;
  /** Includes its images. */
  files: { name: string; mediaType: string; data: Uint8Array; handBack?: boolean }[];
}

/**
 * Calls another of the agent's tools from a Durable Tool, as the model would: authorized, approved, counted
 * and recorded. As with a Step, `name` is used once in a call. Rejects with what the model would have read.
 */
export function invoke<Input, Result>(
  ctx: DurableToolContext,
  name: string,
  tool: Tool<Input, Result, never>,
  input: NoInfer<Input>,
): Promise<InvocationResult<DataOf<Result>>>;
export function invoke(
  ctx: DurableToolContext,
  name: string,
  tool: string,
  input: object,
): Promise<InvocationResult<Json>>;
export async function invoke(
  ctx: DurableToolContext,
  name: string,
  tool: string | { name: string },
  input: unknown,
): Promise<InvocationResult<unknown>> {
  const broker = (ctx as Partial<Brokered>)[BROKER];
  if (!broker)
    throw new Error('Only a tool with execution: "durable" can invoke another, as it may have to wait');
  const result = await broker(name, typeof tool === 'string' ? tool : tool.name, input);
  const { data, text, elements, blobId, contents } = result;
  if (blobId !== undefined) throw new Error(`"${name}" ran, but its result is too large to pass on`);
  if (isStopped(result.guard)) throw new Error(`"${name}" ran, but a guard has withheld its result`);
  const files = (result.files ?? []).flatMap(({ id, name, mediaType, handBack }) => {
    const bytes = contents.get(id);
    return bytes ? [{ name, mediaType, data: Buffer.from(bytes), ...(handBack && { handBack }) }] : [];
  });
  const images = files
    .filter((file) => kindOf(file) === 'image')
    .map((file) => ({ data: file.data.toString('base64'), mime: file.mediaType }));
  return { data, text, elements, images: [...result.images, ...images], files };
}
