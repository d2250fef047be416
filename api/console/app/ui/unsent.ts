import { useSyncExternalStore } from 'react';
import { storedForm, storeForm, type StoredForm } from '../data/tab-storage.js';

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** What a form holds that the server does not have yet. It outlives the form, so a visit to another page loses none. */
export class Unsent {
  files: File[] = [];
  /** By the name of their control. */
  readonly texts: Map<string, string>;
  private attempt: StoredForm['attempt'];
  private wasSent = false;
  private version = 0;
  private readonly listeners = new Set<() => void>();

  /** With `storedAs` it outlasts a reload too, but for its files. */
  constructor(
    { texts, attempt }: StoredForm = { texts: [] },
    private readonly storedAs?: string,
  ) {
    this.texts = new Map(texts);
    this.attempt = attempt;
  }

  private store(): void {
    if (this.storedAs) storeForm(this.storedAs, { texts: [...this.texts], attempt: this.attempt });
  }

  readonly subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  readonly getVersion = () => this.version;

  note({ name, value }: Pick<Control, 'name' | 'value'>): void {
    if (name) this.texts.set(name, value);
    this.store();
  }

  /** One idempotency key for as long as the content is the same, so sending it again after a lost reply does nothing twice. */
  keyFor(body: unknown): string {
    const content = JSON.stringify(body);
    if (this.attempt?.content !== content) this.attempt = { content, key: crypto.randomUUID() };
    this.store();
    return this.attempt.key;
  }

  setFiles(files: File[]): void {
    this.files = files;
    this.version += 1;
    for (const listener of this.listeners) listener();
  }

  /** Call it as `form` is sent. What it returns takes out what was sent, and leaves what has been typed since. */
  sending(form: HTMLFormElement): () => void {
    const [texts, files] = [new Map(this.texts), this.files];
    const [message, ...otherAreas] = form.querySelectorAll('textarea');
    return () => {
      for (const [name, sent] of texts) {
        const now = this.texts.get(name) ?? '';
        const isTypedOn = name === message?.name && otherAreas.length === 0 && now.startsWith(sent);
        if (now === sent) this.texts.delete(name);
        else if (isTypedOn) this.texts.set(name, now.slice(sent.length).trimStart());
      }
      this.attempt = undefined;
      this.store();
      this.wasSent = true;
      this.setFiles(this.files.filter((file) => !files.includes(file)));
    };
  }

  /** Makes a form's controls show it. */
  fill(form: HTMLFormElement): void {
    if (this.wasSent) form.reset();
    this.wasSent = false;
    for (const control of form.querySelectorAll<Control>('input, select, textarea')) {
      const text = this.texts.get(control.name);
      if (text !== undefined) show(control, text);
    }
  }
}

function show(control: Control, text: string): void {
  if (control instanceof HTMLInputElement && control.type === 'radio') {
    control.checked = control.value === text;
    return;
  }
  const isOffered = !('options' in control) || [...control.options].some(({ value }) => value === text);
  if (isOffered && control.value !== text) control.value = text;
}

const byName = new Map<string, Unsent>();

/** The unsent content of the form with this name, for `Form`. */
export function useUnsent(...name: string[]): Unsent {
  const key = JSON.stringify(name);
  const unsent = byName.get(key) ?? new Unsent(storedForm(key), key);
  byName.set(key, unsent);
  useSyncExternalStore(unsent.subscribe, unsent.getVersion);
  return unsent;
}
