import { useSyncExternalStore } from 'react';
import { IdempotencyKeys } from './idempotency-keys.js';

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** What a form holds that the server does not have yet. It outlives the form, so a visit to another page loses none. */
export class Unsent {
  files: File[] = [];
  keys = new IdempotencyKeys();
  private wasSent = false;
  private version = 0;
  private readonly listeners = new Set<() => void>();

  /** `texts` are by the name of their control. */
  constructor(readonly texts = new Map<string, string>()) {}

  readonly subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  readonly getVersion = () => this.version;

  note({ name, value }: Control): void {
    if (name) this.texts.set(name, value);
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
      this.keys = new IdempotencyKeys();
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

// In memory alone: a reload, as at signing out, leaves nothing of it.
const byName = new Map<string, Unsent>();

/** The unsent content of the form with this name, for `Form`. */
export function useUnsent(...name: string[]): Unsent {
  const key = JSON.stringify(name);
  const unsent = byName.get(key) ?? new Unsent();
  byName.set(key, unsent);
  useSyncExternalStore(unsent.subscribe, unsent.getVersion);
  return unsent;
}
