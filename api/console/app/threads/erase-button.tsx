import { useState } from 'react';
import type { ForkFate } from '../../../../features/retention/erase.js';
import { PerdureError } from '../../../../shared/errors.js';
import { client } from '../data/api.js';
import { Choices } from '../forms/fields.js';
import { ConfirmButton, textIn } from '../ui/actions.js';
import { goTo } from '../ui/location.js';

const FATES = {
  erase: ['Erase its forks too', 'Nothing of this conversation is left.'],
  keep: ['Keep its forks', 'Each holds a copy of its past.'],
} satisfies Record<ForkFate, [string, string]>;

const asksAboutForks = (error: unknown) =>
  error instanceof PerdureError && error.fields.some(({ field }) => field === 'forks');

/** It asks what becomes of forks only once the server has said that there are some. */
export function EraseButton({ threadId }: { threadId: string }) {
  const [hasForks, setHasForks] = useState(false);
  async function erase(data: FormData) {
    try {
      await client.eraseThread(threadId, { forks: textIn(data, 'forks') as ForkFate | undefined });
    } catch (cause) {
      if (!asksAboutForks(cause)) throw cause;
      setHasForks(true);
      throw new Error('Nothing is erased yet: this Thread has forks. Choose what becomes of them.', {
        cause,
      });
    }
    goTo('threads');
  }
  return (
    <ConfirmButton
      label="Erase"
      title="Erase this Thread"
      act={erase}
      choices={hasForks && <Choices label="Forks" name="forks" of={FATES} />}
    >
      Its log, its Subagents’ Threads and its Temporal histories are deleted. This cannot be undone.
    </ConfirmButton>
  );
}
