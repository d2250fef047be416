import { useShortcut } from '../ui/shortcut.js';

/** Focuses the field that a message is typed in, or the page itself if it has none. */
function focusInput() {
  const main = document.querySelector('main');
  const input = main?.querySelector<HTMLElement>('.composer :is(textarea, input, select):not([hidden])');
  if (main) main.tabIndex = -1;
  (input ?? main)?.focus();
}

/** The first Tab stop. It shows only while it has the focus. */
export function SkipLink() {
  useShortcut('i', focusInput);
  return (
    <button className="skip" onClick={focusInput}>
      Skip to the input ( i )
    </button>
  );
}
