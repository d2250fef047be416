import { client } from '../api.js';
import { goTo } from '../shell/location.js';
import { ActionButton, ConfirmButton } from '../ui/actions.js';
import { ForkButton } from './fork-button.js';

const DOWNLOAD_STARTS_WITHIN_MS = 60_000;

// A plain link could not carry the token.
async function download(threadId: string) {
  const href = URL.createObjectURL(await (await client.exportThread(threadId)).blob());
  Object.assign(document.createElement('a'), { href, download: `${threadId}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_STARTS_WITHIN_MS);
}

export const ThreadActions = ({ threadId }: { threadId: string }) => (
  <>
    <ForkButton threadId={threadId} />
    <ActionButton act={() => download(threadId)}>Export</ActionButton>
    <ConfirmButton
      label="Erase"
      title="Erase this Thread"
      act={() => client.eraseThread(threadId).then(() => goTo('threads'))}
    >
      Its log, its Subagents’ Threads and its Temporal histories are deleted. This cannot be undone.
    </ConfirmButton>
  </>
);
