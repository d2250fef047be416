import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defineReference, defineSource } from 'perdure';
import { z } from 'zod';

export const Document = defineReference({ type: 'document', properties: z.object({ file: z.string() }) });
export const Passage = defineSource({ type: 'passage' });

export const documentOf = (file: string) => Document.create({ id: file, properties: { file } });

export async function listFiles(folder: string): Promise<string[]> {
  const files = await readdir(folder, { recursive: true });
  return files.filter((file) => /\.(md|txt)$/i.test(file)).sort();
}

/** A document's paragraphs. An id names the file and the paragraph, so each keeps its number when found again. */
export async function readPassages(folder: string, file: string) {
  const paragraphs = (await readFile(join(folder, file), 'utf8')).split(/\n\s*\n/).map((text) => text.trim());
  return paragraphs
    .filter((text) => text !== '' && !/^#[^\n]*$/.test(text))
    .map((text, index) => ({ id: `${file}#${index + 1}`, ref: file, text }));
}

const segmenter = new Intl.Segmenter(undefined, { granularity: 'word' });

const wordsOf = (text: string) =>
  new Set(
    [...segmenter.segment(text.toLowerCase())].flatMap((word) => (word.isWordLike ? word.segment : [])),
  );

/** The passages that share the most words with the query. A rare word counts for more. */
export async function findPassages(folder: string, query: string, limit: number) {
  const passages = [];
  for (const file of await listFiles(folder)) passages.push(...(await readPassages(folder, file)));
  const scored = passages.map((passage) => ({ passage, words: wordsOf(passage.text), score: 0 }));
  for (const word of wordsOf(query)) {
    const holders = scored.filter(({ words }) => words.has(word));
    for (const holder of holders) holder.score += 1 / holders.length;
  }
  return scored
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, limit)
    .map(({ passage }) => passage);
}
