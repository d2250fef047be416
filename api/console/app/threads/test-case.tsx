import { client } from '../data/api.js';
import { useHasRole } from '../data/roles.js';
import { Form, save, Submit } from '../ui/actions.js';
import { DialogButton } from '../ui/dialog.js';

const LABEL = 'Export as a test case';

/** A name that a shell takes as one word, and that a folder's listing does not hide. */
const fileNameOf = (threadId: string) => `case-${threadId.replace(/[^\w.-]+/g, '_')}.jsonl`;

/** Only an operator's export holds the whole log, which a replay needs. */
export function TestCaseButton({ threadId }: { threadId: string }) {
  const name = fileNameOf(threadId);
  if (!useHasRole('operator')) return null;
  return (
    <DialogButton label={LABEL} title={LABEL}>
      {(close) => (
        <Form
          act={async () => {
            await save(await client.exportThread(threadId), name);
            close();
          }}
        >
          <p>
            Keep the file with your code, and replay it after you change a prompt, a model or a tool. Tools’
            results come from the file, so nothing is paid or sent again.
          </p>
          <pre>perdure replay {name}</pre>
          <p>It holds all that was said, and all that tools returned.</p>
          <Submit>Download</Submit>
        </Form>
      )}
    </DialogButton>
  );
}
