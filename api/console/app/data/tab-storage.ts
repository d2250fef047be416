// What has been typed and not sent, kept for one caller in the tab's session storage, so that it outlasts a reload.

const ITEM = `perdure.unsent ${location.pathname}`;

export interface StoredForm {
  texts: [string, string][];
  /** The content that was last sent with no reply, and its idempotency key. */
  attempt?: { content: string; key: string };
}

interface Stored {
  caller: string;
  forms: Record<string, StoredForm>;
}

/** Unset until someone has signed in, so the page of a signed link stores nothing. */
let stored: Stored | undefined;

/** Takes up what `caller` left in this tab. What anyone else left is deleted. */
export function openTabStorage(caller: string): void {
  const found = JSON.parse(sessionStorage.getItem(ITEM) ?? 'null') as Stored | null;
  if (found?.caller !== caller) sessionStorage.removeItem(ITEM);
  stored = found?.caller === caller ? found : { caller, forms: {} };
}

export function clearTabStorage(): void {
  stored = undefined;
  sessionStorage.removeItem(ITEM);
}

export const storedForm = (name: string): StoredForm | undefined => stored?.forms[name];

export function storeForm(name: string, form: StoredForm): void {
  if (!stored) return;
  stored.forms[name] = form;
  if (form.texts.length === 0 && !form.attempt) delete stored.forms[name];
  try {
    sessionStorage.setItem(ITEM, JSON.stringify(stored));
  } catch {
    // The storage is full. The page still holds the text, and a reload must not bring back an older one.
    sessionStorage.removeItem(ITEM);
  }
}
