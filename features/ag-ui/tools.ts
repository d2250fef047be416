import { z } from 'zod';
import { hasNaming } from '../../shared/citations/naming-arguments.js';
import { Name } from '../../shared/identity.js';
import { JsonRecord, type JsonObject } from '../../shared/json.js';
import type { ToolDeclaration } from '../../shared/models/model-call.js';
import { checked } from '../../shared/schemas/checks.js';
import { defineTool } from '../../shared/tools/tool.js';
import { defineToolkit, type Toolkit } from '../../shared/tools/toolkit.js';
import { getSubmission, readInput } from '../../store/submissions/ledger.js';
import type { RunInput } from './protocol.js';

/** The `tools` of a request, to store with its Submission. */
export function declarationsOf({ tools }: RunInput): ToolDeclaration[] | undefined {
  if (!tools?.length) return undefined;
  return [...new Map(tools.map((tool) => [tool.name, tool])).values()].map(
    ({ name, description, parameters }) => {
      // Providers refuse an object schema without `properties`.
      const inputSchema: JsonObject = { properties: {}, ...parameters, type: 'object' };
      delete inputSchema.$schema;
      return { name, description, inputSchema };
    },
  );
}

/**
 * Offers the model the tools that an AG-UI page sent with the message, as Client Tools: those with these `names`, or
 * all. Their descriptions and schemas are the caller's words, and no guard reads them.
 */
export function frontEndTools(names?: string[]): Toolkit {
  checked('frontEndTools: names', z.array(Name).optional(), names);
  return defineToolkit({
    name: 'front-end',
    async tools({ tenant, submissionId: runId, agentId, host }) {
      const { store, registry } = host().backend;
      const stored = await readInput(store.db, await getSubmission(store.db, { tenant, runId }));
      const own = registry.agents.get(agentId)?.tools;
      return (
        (stored.frontEndTools ?? [])
          .filter(({ name }) => !own?.has(name) && (!names || names.includes(name)))
          // Such a schema would have the runtime write the ids of Sources, staff's too, into the arguments.
          .filter((declared) => !hasNaming(declared))
          .map((declared) => defineTool({ ...declared, input: JsonRecord }))
      );
    },
  });
}
