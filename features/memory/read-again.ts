import { groupBy } from '../../shared/collections.js';
import type { ToolHost } from '../../activities/host.js';
import { grantedAccess } from './access.js';
import { readFromStore } from './own-store.js';
import { namedByElement, type RecalledElement } from './recalled-elements.js';
import { withTimeLimit } from '../../shared/time-limit.js';

const AT_ONCE = 8;
/** For all of a Thread's documents, since its answer waits for this. */
const TIMEOUT_MS = 5000;

/** Empty if the document is gone or is no longer this caller's to see. Undefined if the config cannot say. */
async function textNow({ backend, context }: ToolHost, element: RecalledElement, signal: AbortSignal) {
  const memory = backend.registry.memories.get(namedByElement(element.elementId)!.memory);
  if (!memory?.store) return undefined;
  const { agentId, threadId } = element.readBy!;
  const access = await grantedAccess(memory, { ...context, agentId, threadId });
  const document = access && (await readFromStore({ logger: backend.logger, access, signal }, element.id));
  return document?.text ?? '';
}

/**
 * What the application's own store now says of the documents that the Run's principal has recalled from it. Each is read
 * as the agent that recalled it, which may have been a Subagent. One that cannot be read is left out, so a store that
 * is down withdraws nothing.
 */
export async function readAgain(host: ToolHost, recalled: RecalledElement[]) {
  const own = recalled.filter(({ readBy }) => readBy?.principalId === host.context.principal.id);
  const unread = [...groupBy(own, ({ namespace, id }) => `${namespace}/${id}`).values()];
  const found: [RecalledElement, { text: string }][] = [];
  if (unread.length === 0) return found;
  await withTimeLimit(TIMEOUT_MS, undefined, async (signal) => {
    async function readOne(elements: RecalledElement[]): Promise<void> {
      const text = await textNow(host, elements[0]!, signal);
      if (text !== undefined) for (const element of elements) found.push([element, { text }]);
    }
    while (unread.length > 0 && !signal.aborted) {
      const results = await Promise.allSettled(unread.splice(-AT_ONCE).map(readOne));
      const failure = results.find((result) => result.status === 'rejected');
      if (failure) host.warn('A recalled document could not be read again', failure.reason);
    }
  });
  return found;
}
