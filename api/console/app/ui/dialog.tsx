import { useEffect, useRef, useState, type ReactNode } from 'react';
import { createPortal } from 'react-dom';

interface Props {
  /** The button's content. */
  label: ReactNode;
  title: string;
  /** The button's accessible name, when its content does not say enough. */
  name?: string;
  className?: string;
  wide?: boolean;
  children: (close: () => void) => ReactNode;
}

function Dialog({ title, wide, children, onClose }: Props & { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = () => dialog.current?.close();
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>('input, select, textarea')?.focus();
  }, []);
  return createPortal(
    <dialog ref={dialog} aria-label={title} className={wide ? 'wide' : undefined} onClose={onClose}>
      <header className="row">
        <h2 className="grow">{title}</h2>
        <button type="button" className="quiet" onClick={close}>
          Close
        </button>
      </header>
      <div className="stack">{children(close)}</div>
    </dialog>,
    document.body,
  );
}

/** A button that opens a modal dialog. The browser holds the focus in it, and gives it back on Escape. */
export function DialogButton(props: Props) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={props.className} aria-label={props.name} onClick={() => setOpen(true)}>
        {props.label}
      </button>
      {open && <Dialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
