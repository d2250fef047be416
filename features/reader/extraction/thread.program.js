// @ts-check
/** @import { Answer, Extracted, Job, Limits } from './protocol.js' */
import { parentPort } from 'node:worker_threads';

/** @type {(extracted: Extracted, limit: number) => Extracted} */
function cutTo(extracted, limit) {
  const parts = [];
  let room = limit;
  for (const part of extracted.parts) {
    parts.push({ ...part, text: part.text.slice(0, room).toWellFormed() });
    room -= part.text.length;
    if (room < 0) break;
  }
  const notes = room < 0 ? [`Only the first ${limit} characters were read`] : [];
  return { ...extracted, parts, notes: [...extracted.notes, ...notes] };
}

/** @type {(job: Job, limits: Limits) => Promise<Extracted>} */
async function extract(job, limits) {
  if (job.kind === 'pdf') return (await import('./pdf.program.js')).extractPdf(job.bytes, limits.characters);
  return (await import('./html.program.js')).extractPage(job);
}

/** @param {unknown} error */
function refusalFor(error) {
  const { name, message } = /** @type {Error} */ (error);
  if (name === 'PasswordException') return 'The PDF needs a password';
  if (message.includes('call stack')) return 'The document is nested too deeply to read';
  return `The document cannot be read: ${message.slice(0, 200)}`;
}

/** @type {(request: { job: Job, limits: Limits }) => Promise<Answer>} */
async function answerTo({ job, limits }) {
  try {
    return { extracted: cutTo(await extract(job, limits), limits.characters) };
  } catch (error) {
    return { refusal: refusalFor(error) };
  }
}

// A damaged PDF can reject promises inside PDF.js that nothing awaits.
process.on('unhandledRejection', () => undefined);
parentPort?.on('message', (/** @type {{ job: Job, limits: Limits }} */ request) => {
  void answerTo(request).then((answer) => parentPort?.postMessage(answer));
});
