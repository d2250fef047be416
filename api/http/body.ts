import { promisify } from 'node:util';
import express, { type Request, type Response } from 'express';
import { PerdureError } from '../../shared/errors.js';

export const MAX_BODY_BYTES = 16 * 1024 * 1024;

// Whatever the Content-Type says: `curl -d` sends JSON as a form.
const parseJson = promisify(express.json({ limit: MAX_BODY_BYTES, type: () => true, strict: false }));

const tooLarge = () =>
  new PerdureError('too_large', `The body is larger than the limit of ${MAX_BODY_BYTES / 2 ** 20} MiB`);

export async function readJsonBody(request: Request, response: Response): Promise<unknown> {
  // The parser would take in the whole of an oversized body before it refused it.
  if (Number(request.get('content-length')) > MAX_BODY_BYTES) throw tooLarge();
  await parseJson(request, response).catch((error: unknown) => {
    throw (error as { status?: number }).status === 413 ? tooLarge() : error;
  });
  return request.body;
}
