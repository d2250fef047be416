import { fileURLToPath } from 'node:url';
import {
  defineAgent,
  defineTool,
  elementNumber,
  handBackTool,
  reopenTool,
  ToolError,
  toolResult,
} from 'perdure';
import { fileTools } from 'perdure/reader';
import { z } from 'zod';
import { Document, documentOf, findPassages, listFiles, Passage, readPassages } from './library.js';

const folder = process.env.RESEARCH_FOLDER ?? fileURLToPath(new URL('documents', import.meta.url));

const search = defineTool({
  name: 'search',
  description: 'Find the passages that best match some words.',
  input: z.object({ query: z.string() }),
  execution: 'readonly',
  async run({ query }) {
    const passages = await findPassages(folder, query, 4);
    if (passages.length === 0) return toolResult({ text: 'No passage holds any of those words.' });
    const documents = [...new Set(passages.map(({ ref }) => ref))].map(documentOf);
    return toolResult({ elements: [...documents, ...passages.map(Passage.create)] });
  },
});

const read = defineTool({
  name: 'read',
  description: 'Read a whole document.',
  input: z.object({ document: elementNumber.orAttachment(Document) }),
  execution: 'readonly',
  async run({ document }) {
    // A caller's attachment can give a document any id.
    if (document === null || !(await listFiles(folder)).includes(document))
      throw new ToolError('That is not the number of a document in the library.');
    return toolResult({ elements: (await readPassages(folder, document)).map(Passage.create) });
  },
});

export const research = defineAgent({
  id: 'research',
  description: 'Answers from a folder of documents, or writes a report on uploaded files, with citations.',
  instructions:
    'Answer from the documents and the uploaded files alone. Search first. If they do not hold the answer, say so. ' +
    'When files were uploaded, also hand back your findings as report.md, with citations.',
  tools: [search, read, fileTools(), handBackTool(), reopenTool],
  citations: 'repair',
  policy: { contextTokenLimit: 32_000 },
});
