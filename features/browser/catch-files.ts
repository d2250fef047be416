// Chromium shows a PDF in a viewer that has no text, and takes a CSV for a download. Their bytes are caught on the way.
import type { CDPSession, Page } from 'playwright-core';
import { inMiB, MAX_FILE_BYTES } from '../../shared/files/file.js';
import { ToolError } from '../../shared/tools/tool.js';
import { contentAt, isHtmlType, type Content } from '../reader/index.js';

const READ_BYTES = 2 ** 20;
const EMPTY_PAGE = {
  responseCode: 200,
  responseHeaders: [{ name: 'content-type', value: 'text/html' }],
  body: '',
};

async function bodyOf(session: CDPSession, requestId: string): Promise<Buffer> {
  const { stream: handle } = await session.send('Fetch.takeResponseBodyAsStream', { requestId });
  const chunks: Buffer[] = [];
  for (let size = 0; size <= MAX_FILE_BYTES; size += chunks.at(-1)!.length) {
    const { data, base64Encoded, eof } = await session.send('IO.read', { handle, size: READ_BYTES });
    chunks.push(Buffer.from(data, base64Encoded ? 'base64' : 'utf8'));
    if (eof) return Buffer.concat(chunks);
  }
  throw new ToolError(`The document is larger than the limit of ${inMiB(MAX_FILE_BYTES)}`);
}

/**
 * From now on, the page shows an empty page in place of anything but HTML. Returns what gives the content that the
 * current page stands for, if it stands for any.
 */
export async function catchFiles(page: Page): Promise<() => Promise<Content> | undefined> {
  const session = await page.context().newCDPSession(page);
  const mainFrame = (await session.send('Page.getFrameTree')).frameTree.frame.id;
  let caught: Promise<Content> | undefined;
  session.on(
    'Fetch.requestPaused',
    ({ requestId, request, frameId, responseStatusCode, responseHeaders }) => {
      const header = (wanted: string) =>
        responseHeaders?.find(({ name }) => name.toLowerCase() === wanted)?.value ?? '';
      const contentType = header('content-type');
      const isPage = isHtmlType(contentType) && !/^attachment/i.test(header('content-disposition'));
      if (frameId === mainFrame) caught = undefined;
      if (frameId !== mainFrame || responseStatusCode !== 200 || isPage) {
        session.send('Fetch.continueRequest', { requestId }).catch(() => undefined);
        return;
      }
      caught = bodyOf(session, requestId).then((bytes) => contentAt(request.url, contentType, bytes));
      Promise.allSettled([caught])
        .then(() => session.send('Fetch.fulfillRequest', { requestId, ...EMPTY_PAGE }))
        .catch(() => undefined);
    },
  );
  await session.send('Fetch.enable', { patterns: [{ resourceType: 'Document', requestStage: 'Response' }] });
  return () => caught;
}
