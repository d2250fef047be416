import type { ThreadView } from '../../../../store/access/thread-access.js';
import { client } from '../data/api.js';
import { useThreadRights } from '../data/roles.js';
import { ForkButton } from '../transcript/entry.js';
import { ActionButton, save } from '../ui/actions.js';
import { EraseButton } from './erase-button.js';
import { TestCaseButton } from './test-case.js';

async function download(threadId: string) {
  await save(await client.exportThread(threadId), `${threadId}.jsonl`);
}

export function ThreadActions({ thread: { id: threadId, parentThreadId } }: { thread: ThreadView }) {
  const { owns, controls } = useThreadRights();
  return (
    <>
      <ForkButton threadId={threadId} />
      {owns && <ActionButton act={() => download(threadId)}>Export</ActionButton>}
      {!parentThreadId && <TestCaseButton threadId={threadId} />}
      {controls && !parentThreadId && <EraseButton threadId={threadId} />}
    </>
  );
}
