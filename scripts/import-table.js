import { dirname, relative, resolve, sep } from 'node:path';
import { ROOT } from './mirror.js';

// What each folder may import besides itself: `values` freely, `types` with `import type` only.
// `packages`, where given, is the whole list of packages that it may load.
const IMPORT_TABLE = {
  shared: { values: [], packages: ['zod', 'node:crypto'], packageTypes: ['ai', 'node:http'] },
  workflows: {
    values: ['shared'],
    types: ['activities'],
    packages: ['@temporalio/workflow', '@temporalio/common'],
  },
  store: { values: ['shared'] },
  activities: { values: ['shared', 'store'] },
  workers: { values: ['shared', 'workflows', 'store', 'activities'] },
  api: { values: ['shared', 'store'], types: ['workflows'] },
  examples: { values: [], usesPublicExports: true },
  'temporal.config.ts': { values: ['examples'], usesPublicExports: true },
};

const folderOf = (path) => relative(ROOT, path).split(sep)[0];
const packageOf = (specifier) => /^(@[^/]+\/)?[^/]*/.exec(specifier)[0];

function refusal({ file, specifier, typesOnly }) {
  const from = folderOf(file);
  const row = IMPORT_TABLE[from];
  if (!row) return undefined;

  const isLocal = specifier.startsWith('.');
  const target = isLocal ? folderOf(resolve(dirname(file), specifier)) : packageOf(specifier);
  if (!isLocal && target === 'perdure') {
    return row.usesPublicExports ? undefined : `${from} may not import the public exports.`;
  }
  const [values, types = []] = isLocal
    ? [[from, ...row.values], row.types]
    : [row.packages, row.packageTypes];
  if (!values || values.includes(target)) return undefined;
  if (!types.includes(target)) return `${from} may not import ${target}.`;
  return typesOnly ? undefined : `${from} may import only types from ${target}: use \`import type\`.`;
}

/** The ESLint rule that keeps each folder to its row of the table. */
export const importTable = {
  meta: { type: 'problem', schema: [] },
  create(context) {
    function check(node) {
      const specifier = node.source?.value;
      if (typeof specifier !== 'string') return;
      const typesOnly = node.type === 'TSImportType' || (node.importKind ?? node.exportKind) === 'type';
      const message = refusal({ file: context.filename, specifier, typesOnly });
      if (message) context.report({ node, message });
    }
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
      TSImportType: check,
    };
  },
};
