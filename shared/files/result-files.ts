import { z } from 'zod';
import { parseInput } from '../errors.js';
import { describeFile } from './describe-file.js';
import { inMiB, MAX_FILE_BYTES, MAX_FILES, type FileRef, totalSize } from './file.js';

/** A result may hold more than a prompt can. The model then reads only the file names, and users can download them. */
const MAX_RESULT_BYTES = 100 * 2 ** 20;

/** The bytes of files, by id. */
export type FileContents = ReadonlyMap<string, Buffer>;

const toBuffer = (data: string | ArrayBufferView) =>
  typeof data === 'string'
    ? Buffer.from(data, 'base64')
    : Buffer.from(data.buffer, data.byteOffset, data.byteLength);

const Data = z
  .union(
    [z.custom<ArrayBufferView>((data) => ArrayBuffer.isView(data)), z.base64()],
    'Expected bytes or base64',
  )
  .transform(toBuffer)
  .refine(({ length }) => length <= MAX_FILE_BYTES, `A file is at most ${inMiB(MAX_FILE_BYTES)}`);

const Given = z
  .array(z.object({ name: z.string().nullish(), data: Data, handBack: z.boolean().optional() }))
  .nullish();
const Returned = z.object({ files: Given, images: Given });

const Limits = z
  .array(z.looseObject({ size: z.number() }))
  .max(MAX_FILES, `At most ${MAX_FILES} files and images`)
  .refine((files) => totalSize(files) <= MAX_RESULT_BYTES, `At most ${inMiB(MAX_RESULT_BYTES)} in all`);

/** The files and images of what a handler returned. Throws, naming the field, if they cannot be kept. */
export function resultFiles(returned: unknown): { files?: FileRef[]; contents?: FileContents } {
  const given = parseInput(Returned, returned, 'toolResult');
  const files: FileRef[] = [];
  const contents = new Map<string, Buffer>();
  for (const { name, data, handBack } of given.files ?? []) {
    const file = describeFile(data, name);
    files.push(handBack ? { ...file, handBack } : file);
    contents.set(file.id, data);
  }
  // A result from `invoke` lists each image under both `files` and `images`.
  const listed = new Set(contents.keys());
  for (const [index, { data }] of (given.images ?? []).entries()) {
    const file = describeFile(data);
    if (listed.has(file.id)) continue;
    files.push({ ...file, name: file.name.replace('file', `image-${index + 1}`) });
    contents.set(file.id, data);
  }
  parseInput(Limits, files, 'toolResult.files');
  return files.length > 0 ? { files, contents } : {};
}
