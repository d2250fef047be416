import type { LanguageModel } from 'ai';
import { inMiB, kindOf, MAX_TEXT_BYTES, sentBytes, type FileKind, type FileRef } from './file.js';

/** Matched against the last part of a model's id. A model that is not here is asked, and may refuse. */
const TEXT_ONLY = [
  /^gpt-3\.5/,
  /^gpt-4(-0613|-32k)?$/,
  /^o[13]-mini/,
  /^(openai\.)?gpt-oss/,
  /^codestral/,
  /\bnova-micro/,
];

/** Claude and Bedrock take 5 MiB of base64, and 8000 pixels a side. */
const MAX_IMAGE_BYTES = 3.75 * 2 ** 20;
const MAX_IMAGE_SIDE = 8000;

const PLURALS = { image: 'images', pdf: 'PDFs', text: 'text files' };

function identityOf(model: LanguageModel) {
  const [provider, id] = typeof model === 'string' ? ['', model] : [model.provider, model.modelId];
  return { isBedrock: provider === 'amazon-bedrock', id: id.toLowerCase().split('/').at(-1)! };
}

/** How many PDFs one request may hold. */
export const maxPdfs = (model: LanguageModel): number => (identityOf(model).isBedrock ? 5 : Infinity);

function modelObjection(file: FileRef, kind: FileKind, model: LanguageModel): string | null {
  // A text file is sent as text.
  if (kind === 'text') return null;
  const { isBedrock, id } = identityOf(model);
  if (TEXT_ONLY.some((pattern) => pattern.test(id))) return `The model takes no ${PLURALS[kind]}`;
  if (id.startsWith('gemini') && file.mediaType === 'image/gif') return 'The model takes no GIF images';
  if (kind !== 'image' || !(isBedrock || id.includes('claude'))) return null;
  if (file.size > MAX_IMAGE_BYTES) return `The model takes images of at most ${inMiB(MAX_IMAGE_BYTES)}`;
  const side = Math.max(file.width ?? 0, file.height ?? 0);
  return side > MAX_IMAGE_SIDE ? `The model takes images of at most ${MAX_IMAGE_SIDE} pixels a side` : null;
}

/** Why a file cannot be shown to an agent's model, where that is known beforehand. */
export function objectionTo(
  file: FileRef,
  agent: { fileTypes?: readonly (FileKind | 'other')[]; guards: { input?: unknown } },
  model: LanguageModel | undefined,
): string | null {
  const kind = kindOf(file);
  if (kind === null) {
    // An input guard cannot read such a file, so its agent must ask for them.
    const takesOthers = agent.fileTypes?.includes('other') ?? !agent.guards.input;
    if (file.readWith && takesOthers) return null;
    return 'It is not a PNG, JPEG, GIF or WebP image, a PDF, or text in UTF-8 or UTF-16';
  }
  if (agent.fileTypes?.includes(kind) === false) return `The agent takes no ${PLURALS[kind]}`;
  if (kind === 'text' && sentBytes(file) > MAX_TEXT_BYTES)
    return `It is larger than the limit of ${inMiB(MAX_TEXT_BYTES)} for a text file`;
  return model ? modelObjection(file, kind, model) : null;
}
