import { useEffect, useRef } from 'react';
import { clientWith, token, useSession, type Me } from '../data/api.js';
import { queries } from '../data/queries.js';
import { Labelled } from '../forms/fields.js';
import { Form, textIn } from '../ui/actions.js';
import { clearTabStorage } from '../data/tab-storage.js';

async function signIn(data: FormData): Promise<Me> {
  const typed = textIn(data, 'token')?.replace(/^Bearer\s+/i, '') ?? '';
  if (!/^[ -~]+$/.test(typed)) throw new Error('A token is ASCII text. Check what was pasted.');
  const me = await clientWith(typed).me();
  token.set(typed);
  return me;
}

// Loading the page afresh leaves nothing of the last caller's data.
export function signOut() {
  token.forget();
  clearTabStorage();
  // The next caller starts on their own first page: this one may not be theirs to see.
  history.replaceState(null, '', location.pathname);
  location.reload();
}

const TokenForm = ({ title, onSignedIn }: { title: string; onSignedIn: (me: Me) => void }) => (
  <Form act={async (data) => onSignedIn(await signIn(data))} className="card stack">
    <h1 className="row">
      <img src="console/icon.svg" alt="" width={22} height={22} /> {title}
    </h1>
    <Labelled label="Token" hint="An API key or a JWT. Only this tab keeps it.">
      <input name="token" type="password" autoComplete="off" autoFocus required />
    </Labelled>
    <button className="primary">Sign in</button>
  </Form>
);

export const SignIn = () => (
  <main className="sign-in">
    <TokenForm title="Perdure" onSignedIn={() => location.reload()} />
  </main>
);

const identityOf = ({ tenant, principal, roles }: Me) => JSON.stringify([tenant, principal.id, roles]);

/** Covers the page once its token has expired. The same caller goes on where they were, with all that they typed. */
export function SignInAgain() {
  const { me } = useSession();
  const dialog = useRef<HTMLDialogElement>(null);
  const show = () => dialog.current?.showModal();
  useEffect(show, []);
  function resume(now: Me) {
    if (identityOf(now) !== identityOf(me)) location.reload();
    else void queries.refetchQueries({ predicate: ({ state }) => state.status === 'error' });
  }
  return (
    <dialog ref={dialog} className="sign-in" aria-label="Sign in again" onClose={show}>
      <TokenForm title="Sign in again" onSignedIn={resume} />
    </dialog>
  );
}
