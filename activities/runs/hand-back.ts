import { z } from 'zod';
import { isStaffStream } from '../../shared/audience.js';
import { cleanName, inMiB, MAX_FILE_BYTES } from '../../shared/files/file.js';
import { decodeText } from '../../shared/files/text-file.js';
import { defineTool, ToolError, type ToolContext } from '../../shared/tools/tool.js';
import { selfContained, writingForCaller } from '../../shared/tools/toolkit.js';
import { toolResult, type RichResult } from '../../shared/trace/tool-result.js';
import { attemptOf } from '../attempt/attempt.js';
import { withSourceList } from '../citations/source-list.js';

/** In other text, such as code or JSON, a number in brackets is no Marker. */
const PROSE = /\.(md|markdown|txt)$/i;

/** The result that hands back a file which the model made. Prose gets a list of its Sources. */
export async function handBack(ctx: ToolContext, given: string, bytes: Buffer): Promise<RichResult<null>> {
  const attempt = attemptOf(ctx);
  const name = cleanName(given);
  if (name === undefined) throw new ToolError('Give the file a name, such as "report.md"');
  const written = attempt.run?.setup?.citations && PROSE.test(name) ? decodeText(bytes) : null;
  const forStaff = isStaffStream(attempt.callWith(ctx.callId)?.stream ?? '');
  const text = written === null ? null : await withSourceList(attempt, written, { forStaff });
  // An unchanged file keeps its encoding and its line ends.
  const data = text === null || text === written ? bytes : Buffer.from(text);
  if (data.length > MAX_FILE_BYTES)
    throw new ToolError(`A file that is handed back is at most ${inMiB(MAX_FILE_BYTES)}`);
  return toolResult({ files: [{ name, data, handBack: true }] });
}

export const HAND_BACK_NOTE = 'It goes with your answer, and replaces one that you gave under the same name.';

/** A tool with which the model writes a text file, such as a report or a CSV, that goes on the Settlement. */
export const handBackTool = ({ name = 'hand_back_file' }: { name?: string } = {}) =>
  selfContained(
    writingForCaller(
      defineTool({
        name,
        description: `Give the user a text file, such as a report in Markdown or a table as CSV. ${HAND_BACK_NOTE}`,
        input: z.object({
          name: z.string().describe('With its extension, such as "report.md".'),
          text: z.string().min(1),
        }),
        execution: 'readonly',
        run: (input, ctx) => handBack(ctx, input.name, Buffer.from(input.text)),
      }),
    ),
  );
