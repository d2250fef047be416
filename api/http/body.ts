import { promisify } from 'node:util';
import express, { type Request, type Response } from 'express';
import { messageOf, PerdureError } from '../../shared/errors.js';
import { clip } from '../../shared/text.js';

export const MAX_BODY_BYTES = 16 * 1024 * 1024;

// Whatever the Content-Type says: `curl -d` sends JSON as a form.
const parseJson = promisify(express.json({ limit: MAX_BODY_BYTES, type: () => true, strict: false }));

const tooLarge = () =>
  new PerdureError('too_large', `The body is larger than the limit of ${MAX_BODY_BYTES / 2 ** 20} MiB`);

function parseText(text: string): unknown {
  try {
    return text.trim() === '' ? undefined : JSON.parse(text.trim());
  } catch (error) {
    throw new PerdureError('invalid_input', `The body is not valid JSON: ${clip(messageOf(error), 300)}`);
  }
}

export async function readJsonBody(request: Request, response: Response): Promise<unknown> {
  // A host application's raw or text parser has read it already. What its JSON parser made is used as it is.
  const { body } = request as { body?: unknown };
  if (request.readableEnded && (typeof body === 'string' || Buffer.isBuffer(body)))
    return parseText(body.toString());
  // The parser would take in the whole of an oversized body before it refused it.
  if (Number(request.get('content-length')) > MAX_BODY_BYTES) throw tooLarge();
  await parseJson(request, response).catch((error: unknown) => {
    throw (error as { status?: number }).status === 413 ? tooLarge() : error;
  });
  return request.body;
}
