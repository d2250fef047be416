import type { ForkFate } from '../../../../store/retention/erase.js';
import { client } from '../api.js';
import { Labelled } from '../forms/fields.js';
import { goTo } from '../shell/location.js';
import { ActionButton, ConfirmButton, textIn } from '../ui/actions.js';
import { ForkButton } from './fork-button.js';

const DOWNLOAD_STARTS_WITHIN_MS = 60_000;

// A plain link could not carry the token.
async function download(threadId: string) {
  const href = URL.createObjectURL(await (await client.exportThread(threadId)).blob());
  Object.assign(document.createElement('a'), { href, download: `${threadId}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_STARTS_WITHIN_MS);
}

async function erase(threadId: string, forks?: ForkFate) {
  await client.eraseThread(threadId, { forks });
  goTo('threads');
}

const FORKS = (
  <Labelled label="If it has forks" hint="They hold a copy of its past.">
    <select name="forks">
      <option value="">Erase nothing</option>
      <option value="erase">Erase them too</option>
      <option value="keep">Keep them</option>
    </select>
  </Labelled>
);

export const ThreadActions = ({ threadId }: { threadId: string }) => (
  <>
    <ForkButton threadId={threadId} />
    <ActionButton act={() => download(threadId)}>Export</ActionButton>
    <ConfirmButton
      label="Erase"
      title="Erase this Thread"
      act={(data) => erase(threadId, textIn(data, 'forks') as ForkFate | undefined)}
      choices={FORKS}
    >
      Its log, its Subagents’ Threads and its Temporal histories are deleted. This cannot be undone.
    </ConfirmButton>
  </>
);
