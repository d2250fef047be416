import { SCHEMAS, type JsonSchema } from './components.js';
import type { ApiDocument, Operation } from './document.js';

const STYLE = `
:root { color-scheme: light dark; --line: #8884; --soft: #8881; --link: light-dark(#2453c5, #8fb0ff) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
summary, p { overflow-wrap: anywhere }
a { color: var(--link) } nav a { margin-right: .8rem } h2 { margin-top: 2.2rem; text-transform: capitalize }
code, pre { font: 13px/1.5 ui-monospace, monospace } h4 { margin: .9rem 0 .3rem }
pre { background: var(--soft); padding: .7rem; border-radius: 6px; overflow-x: auto; margin: 0 }
details { border-top: 1px solid var(--line); padding: .45rem 0 } details[open] { padding-bottom: 1rem }
summary { cursor: pointer } summary b { display: inline-block; width: 4rem; color: var(--link); font-size: 13px }
summary span, i { opacity: .7; font-style: normal } summary span { margin-left: .6rem }`;

const EXAMPLE = `# API is this page's address without /docs. KEY matters only if the config has auth.
API=http://127.0.0.1:3000 KEY=your-key

# 1. List the agents.
curl "$API/v1/agents" -H "Authorization: Bearer $KEY"

# 2. Submit work to one. The reply is a Receipt. The same key again starts no second Run.
curl "$API/v1/threads/order-7/submissions" -H "Authorization: Bearer $KEY" \\
  -H 'Content-Type: application/json' -H 'Idempotency-Key: first' \\
  -d '{"agent": "AGENT_ID", "input": "Where is order A-1001?"}'

# 3. Wait up to 30 seconds for its Settlement, which holds the output.
curl "$API/v1/submissions/SUBMISSION_ID?wait=30" -H "Authorization: Bearer $KEY"`;

const escaped = (text = '') => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

const nameIn = (schema: JsonSchema) => schema.$ref?.slice(SCHEMAS.length) ?? '';

/** A schema in TypeScript's notation, with links to the schemas that it names. */
function outline(schema: JsonSchema, indent = ''): string {
  const { $ref, type = 'any', properties, required = [], items } = schema;
  if ($ref) return `<a href="#${escaped(nameIn(schema))}">${escaped(nameIn(schema))}</a>`;
  const values = 'const' in schema ? [schema.const] : schema.enum;
  if (values) return escaped(values.map((value) => JSON.stringify(value)).join(' | '));
  const parts = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (parts) return parts.map((part) => outline(part, indent)).join(schema.allOf ? ' &amp; ' : ' | ');
  if (items) return `Array&lt;${outline(items as JsonSchema, indent)}&gt;`;
  if (!properties) return escaped([type].flat().join(' | '));
  const lines = Object.entries(properties as Record<string, JsonSchema>).map(
    ([name, field]) => `${indent}  ${fieldLine(name, required.includes(name), field, `${indent}  `)}\n`,
  );
  return `{\n${lines.join('')}${indent}}`;
}

const fieldLine = (name: string, required: boolean, schema: JsonSchema, indent = '') =>
  `${escaped(name)}${required ? '' : '?'}: ${outline(schema, indent)}` +
  (schema.description ? `  <i>// ${escaped(schema.description)}</i>` : '');

const block = (title: string, html?: string) => (html ? `<h4>${escaped(title)}</h4><pre>${html}</pre>` : '');

function operationHtml(method: string, path: string, operation: Operation, { components }: ApiDocument) {
  const { summary, parameters, requestBody, responses } = operation;
  const opened = (schema: JsonSchema) => outline(components.schemas[nameIn(schema)] ?? schema);
  const lines = parameters.map(
    ({ name, required, schema, description, in: place }) =>
      `<i>${place}</i> ${fieldLine(name, required, { ...schema, description })}`,
  );
  const replies = Object.entries(responses).flatMap(([status, reply]) =>
    Object.entries('content' in reply ? reply.content : {}).map(([type, { schema }]) =>
      block(`${status} ${type}`, opened(schema)),
    ),
  );
  const bodies = Object.entries(requestBody?.content ?? {}).map(([type, { schema }]) =>
    block(type === 'application/json' ? 'Body' : `Body ${type}`, opened(schema)),
  );
  return `<details id="${operation.operationId}">
<summary><b>${method.toUpperCase()}</b><code>${escaped(path)}</code><span>${escaped(summary)}</span></summary>
${'description' in operation ? `<p>${escaped(operation.description)}</p>` : ''}
${block('Parameters', lines.join('\n'))}
${bodies.join('')}
${replies.join('')}</details>`;
}

/** The API's reference, as one page that loads nothing and runs no script. */
export function referencePage(document: ApiDocument): string {
  const sections = new Map<string, string>();
  for (const [path, methods] of Object.entries(document.paths))
    for (const [method, operation] of Object.entries(methods)) {
      const [tag = ''] = operation.tags;
      sections.set(tag, (sections.get(tag) ?? '') + operationHtml(method, path, operation, document));
    }
  // A route's own body and reply are shown with it, and here only if something links to them.
  const { schemas } = document.components;
  const referred = JSON.stringify(schemas);
  const shared = Object.entries(schemas)
    .filter(([name]) => !/^(Get|Post|Put|Patch|Delete)[A-Z]/.test(name) || referred.includes(`/${name}"`))
    .map(([name, schema]) => `<div id="${escaped(name)}">${block(name, outline(schema))}</div>`);
  sections.set('schemas', shared.join(''));
  return `<!doctype html><html lang="en"><meta charset="utf-8"><title>Perdure API</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>${STYLE}</style>
<h1>Perdure API <small>${escaped(document.info.version)}</small></h1>
<p>Send an API key or a token as <code>Authorization: Bearer …</code>. Every refusal is a
<a href="#Problem">Problem</a>. For tools: <a href="openapi.json">openapi.json</a>. For people:
the <a href="./">console</a>.</p>
<nav><a href="#example">example</a> ${[...sections.keys()].map((tag) => `<a href="#${tag}">${tag}</a> `).join('')}</nav>
<h2 id="example">Example</h2><pre>${escaped(EXAMPLE)}</pre>
${[...sections].map(([tag, html]) => `<h2 id="${tag}">${tag}</h2>${html}`).join('\n')}</html>`;
}
