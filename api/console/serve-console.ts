import { createHash } from 'node:crypto';
import { Router, type Response } from 'express';
import { consoleFiles, type ConsoleFiles } from './bundle.js';

const HEADERS = {
  // With Trusted Types required and no policy allowed, no string can become markup or script.
  'content-security-policy': [
    "default-src 'none'",
    ...['script-src', 'style-src', 'img-src', 'connect-src'].map((source) => `${source} 'self'`),
    ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((name) => `${name} 'none'`),
    "require-trusted-types-for 'script'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-cache',
};

let files: Promise<ConsoleFiles> | undefined;

async function send(response: Response, name: string): Promise<boolean> {
  files ??= consoleFiles();
  const body = (await files).get(name);
  if (!body) return false;
  const etag = `"${createHash('sha256').update(body).digest('base64url')}"`;
  response
    .set({ ...HEADERS, etag })
    .type(name)
    .send(body);
  return true;
}

/** Serves the console's files at `/`. They hold no data, so they need no credentials. */
export const serveConsole = (): Router =>
  Router()
    .get('/', async ({ originalUrl }, response) => {
      // The page names its files and the API relative to itself, so under a prefix it needs the final slash.
      const lastSegment = originalUrl.split('?')[0]?.split('/').at(-1);
      const query = originalUrl.replace(/^[^?]*/, '');
      if (lastSegment) response.redirect(`./${lastSegment}/${query}`);
      else await send(response, 'index.html');
    })
    .get('/console/:name', async ({ params }, response, next) => {
      if (!(await send(response, params.name))) next();
    });
