import { useMutation } from '@tanstack/react-query';
import { useLayoutEffect, useRef, type KeyboardEvent, type MouseEvent, type ReactNode } from 'react';
import { reloadAll } from '../data/queries.js';
import type { Unsent } from './unsent.js';
import { DialogButton } from './dialog.js';
import { Problem } from './notes.js';

/** Does something that changes data: it shows that it is busy, keeps a refusal, and reloads the page's data. */
function useAction() {
  const { isPending, error, mutate } = useMutation({
    mutationFn: async (act: () => unknown) => await act(),
    onSettled: reloadAll,
  });
  function start(act: () => unknown) {
    if (!isPending) mutate(act);
  }
  return { busy: isPending, error, start };
}

/** The second click of a double click does nothing: the first may have put another button under the pointer. */
function ignoreRepeatedClick(event: MouseEvent) {
  if (event.detail > 1 && (event.target as Element).closest('button')) event.preventDefault();
}

interface ActionProps {
  act: () => unknown;
  disabled?: boolean;
  children: ReactNode;
}

export function ActionButton({ act, disabled, children }: ActionProps) {
  const { busy, error, start } = useAction();
  return (
    <>
      <button
        type="button"
        disabled={disabled}
        aria-disabled={busy}
        onClick={({ detail }) => {
          if (detail <= 1) start(act);
        }}
      >
        {children}
      </button>
      <Problem error={error} />
    </>
  );
}

interface FormProps {
  /** If it throws, the form shows why and keeps what was typed. */
  act: (data: FormData) => unknown;
  /** Keeps what is typed until `act` has succeeded, and fills the form with it. */
  unsent?: Unsent;
  className?: string;
  children: ReactNode;
}

/** Ctrl-Enter submits, unless there is a choice of buttons to make. */
function submitOnCtrlEnter({ key, ctrlKey, metaKey, currentTarget: form }: KeyboardEvent<HTMLFormElement>) {
  if (key === 'Enter' && (ctrlKey || metaKey) && !form.querySelector('button[name]')) form.requestSubmit();
}

export function Form({ act, unsent, className = 'stack', children }: FormProps) {
  const element = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => unsent?.fill(element.current!));
  const { busy, error, start } = useAction();
  return (
    <form
      ref={element}
      onChange={({ target }) => unsent?.note(target as EventTarget as HTMLInputElement)}
      className={className}
      aria-busy={busy}
      onKeyDown={submitOnCtrlEnter}
      onClick={ignoreRepeatedClick}
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        const form = event.currentTarget;
        const data = new FormData(form, event.nativeEvent.submitter);
        const forgetSent = unsent?.sending(form);
        start(async () => {
          await act(data);
          forgetSent?.();
        });
      }}
    >
      {children}
      <Problem error={error} />
    </form>
  );
}

export const Submit = ({ children }: { children: string }) => (
  <div className="row end">
    <button className="primary">{children}</button>
  </div>
);

interface ConfirmProps {
  label: string;
  title: string;
  className?: string;
  act: (data: FormData) => unknown;
  /** Controls for `act` to read. */
  choices?: ReactNode;
  unsent?: Unsent;
  /** What will happen. */
  children: ReactNode;
}

/** A button for what cannot be undone. It asks first. */
export const ConfirmButton = ({
  label,
  title,
  className = 'danger',
  act,
  choices,
  unsent,
  children,
}: ConfirmProps) => (
  <DialogButton label={label} title={title} className={className}>
    {(close) => (
      <Form
        unsent={unsent}
        act={async (data) => {
          await act(data);
          close();
        }}
      >
        <p>{children}</p>
        {choices}
        <Submit>{label}</Submit>
      </Form>
    )}
  </DialogButton>
);

/** A text field of a submitted form, trimmed. Blank counts as not given. */
export const textIn = (data: { get(name: string): unknown }, name: string): string | undefined =>
  (data.get(name) as string | null)?.trim() || undefined;

const DOWNLOAD_STARTS_WITHIN_MS = 60_000;

/** Saves a reply's body as a download. A plain link could not carry the token. */
export async function save(response: Response, name: string): Promise<void> {
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_STARTS_WITHIN_MS);
}
