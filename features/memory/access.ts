import { z } from 'zod';
import { PerdureError } from '../../shared/errors.js';
import { sha256 } from '../../shared/hash.js';
import { canonicalJson } from '../../shared/json.js';
import { checked } from '../../shared/schemas/checks.js';
import { clip, quoted } from '../../shared/text.js';
import type { Backend } from '../../store/backend.js';
import { definitionOf, type MemoryCaller, type ResolvedMemory } from './options.js';
import { MemoryScope } from './schemas.js';

export interface NamespaceRef {
  tenant: string;
  /** The digest of the namespace's address. */
  namespace: string;
}

/** What the host has granted one caller. Nothing in it comes from a request's body or from a model. */
export interface MemoryAccess extends NamespaceRef {
  memory: ResolvedMemory;
  caller: MemoryCaller;
  definition: string;
  address: string;
  identity: unknown;
  scopes: MemoryScope[];
  write: boolean;
}

const MAX_SCOPES = 32;
const OWN_STORE = 'store:';

/** Whether its documents are in the application's own store, and so not in Perdure's tables. */
export const isInOwnStore = ({ namespace }: { namespace: string }): boolean =>
  namespace.startsWith(OWN_STORE);

const Grant = z.strictObject({
  identity: z.unknown(),
  scopes: z.array(MemoryScope).min(1).max(MAX_SCOPES).prefault(['default']),
  write: z.boolean().default(false),
});

const ownNamespace = ({ principal }: MemoryCaller) => ({ identity: principal.id, write: true });

/** Asks the host what a caller may do. Undefined if it may do nothing. */
export async function grantedAccess(
  memory: ResolvedMemory,
  { tenant, principal, agentId, threadId }: MemoryCaller,
): Promise<MemoryAccess | undefined> {
  const caller = { tenant, principal, agentId, threadId };
  const answer = await (memory.access ?? ownNamespace)(caller);
  if (!answer) return undefined;
  const subject = `memory "${memory.name}"`;
  const { identity, scopes, write } = checked(`${subject}, what access returned`, Grant, answer);
  const parsed = checked(`${subject}, the identity that access returned`, memory.identity, identity);
  const address = canonicalJson([memory.name, memory.version, parsed]);
  const definition = definitionOf(memory);
  return {
    tenant,
    namespace: (memory.store ? OWN_STORE : '') + sha256(address).slice(0, 32),
    memory,
    caller,
    definition,
    address,
    identity: parsed,
    scopes,
    write: write && !memory.store,
  };
}

export async function accessNamed(
  { registry }: Backend,
  name: string,
  caller: MemoryCaller,
): Promise<MemoryAccess> {
  const access = await grantedAccess(listedMemory(registry.memories, name), caller);
  if (!access) throw new PerdureError('forbidden', `You have no access to the memory "${name}"`);
  return access;
}

export function listedMemory(memories: ReadonlyMap<string, ResolvedMemory>, name: string): ResolvedMemory {
  const memory = memories.get(name);
  if (memory) return memory;
  throw new PerdureError(
    'not_found',
    `The config's \`memories\` has none named ${quoted([clip(name, 200)])}`,
  );
}

export function requireWrite({ write, memory }: MemoryAccess): void {
  if (!write)
    throw new PerdureError('forbidden', `You may read the memory "${memory.name}", but not change it`);
}

/** The scope to write under: the one asked for, if the caller holds it. */
export function scopeToWrite(access: MemoryAccess, asked = access.scopes[0]!): MemoryScope {
  if (access.scopes.includes(asked)) return asked;
  throw new PerdureError('forbidden', `You do not hold the scope ${quoted([asked])}`);
}
