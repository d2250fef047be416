import type { FilePart, LanguageModel, ModelMessage, TextPart, UserContent } from 'ai';
import { sum } from '../../shared/collections.js';
import { aboutFile, fileIn, filesIn } from '../../shared/files/file-parts.js';
import { kindOf, sentBytes, shortId, type FileRef } from '../../shared/files/file.js';
import { maxPdfs, objectionTo } from '../../shared/files/model-support.js';
import { decodeText } from '../../shared/files/text-file.js';
import type { ModelRequest } from '../../shared/models/model-call.js';
import { readThreadFile } from '../../store/threads/thread-files.js';
import type { Attempt } from '../attempt/attempt.js';

type UserPart = Exclude<UserContent, string>[number];

const headingOf = ({ name }: FileRef) => `File ${JSON.stringify(name)}`;

const standIn = (file: FileRef, why: string) => [aboutFile(`(${headingOf(file)} cannot be shown. ${why}.)`)];

function byName(file: FileRef): TextPart {
  const size = file.pages ? `${file.pages} pages` : `${file.size} bytes`;
  return aboutFile(
    `(${headingOf(file)}, ${size}, code ${shortId(file)}. Search or read it with ${file.readWith}.)`,
  );
}

/** Every line is quoted, so that a file cannot pass itself off as the user's words. */
function textPart(file: FileRef, bytes: Buffer): TextPart {
  const { shownBytes, size } = file;
  const text = decodeText(bytes.subarray(0, shownBytes), { isWhole: false }) ?? '';
  const extent = shownBytes === undefined ? '' : `, the first ${shownBytes} of its ${size} bytes`;
  return aboutFile(`${headingOf(file)}${extent}:\n${text.trimEnd().replace(/^|\n/g, '$&> ')}`);
}

/**
 * A request with the contents of its files in place of their references, for the model that is about to get it.
 * A file that this model is known to refuse, such as one from before a change of model, becomes a line that says so.
 */
export async function withFiles(
  { agent, db, submission, place }: Attempt,
  model: LanguageModel,
  request: ModelRequest,
): Promise<ModelRequest> {
  // After a Hand-off the tool that reads a file may be gone, and then the file is shown whole.
  const asSent = (file: FileRef): FileRef =>
    request.tools.some(({ name }) => name === file.readWith) ? file : { ...file, readWith: undefined };
  const all = request.messages
    .filter(({ role }) => role === 'user')
    .flatMap(filesIn)
    .map(asSent);
  if (all.length === 0) return request;
  await place.makeRoomForFiles(sum(all.map(sentBytes)));
  const pdfCount = all.filter((file) => kindOf(file) === 'pdf' && !file.readWith).length;
  let pdfsSeen = 0;

  async function partsFor(file: FileRef): Promise<UserPart[]> {
    if (file.readWith) return [byName(file)];
    const kind = kindOf(file);
    if (kind === 'pdf') pdfsSeen += 1;
    const objection = objectionTo(file, agent, model);
    if (objection) return standIn(file, objection);
    if (kind === 'pdf' && pdfCount - pdfsSeen >= maxPdfs(model))
      return standIn(file, `The model takes only the last ${maxPdfs(model)} PDFs`);
    const bytes = await readThreadFile(db, submission, file.id);
    if (!bytes) return standIn(file, 'It has been erased');
    if (kind === 'text') return [textPart(file, bytes)];
    const part: FilePart = { type: 'file', data: bytes.toString('base64'), mediaType: file.mediaType };
    // Bedrock refuses most characters in a document's name, and the same name twice.
    if (kind === 'pdf') part.filename = `document-${pdfsSeen}.pdf`;
    return [aboutFile(`${headingOf(file)}:`), part];
  }

  const messages: ModelMessage[] = [];
  for (const message of request.messages) {
    if (message.role !== 'user' || filesIn(message).length === 0) {
      messages.push(message);
      continue;
    }
    const content: UserPart[] = [];
    for (const part of message.content as UserPart[]) {
      const file = fileIn(part);
      content.push(...(file ? await partsFor(asSent(file)) : [part]));
    }
    messages.push({ ...message, content });
  }
  return { ...request, messages };
}
