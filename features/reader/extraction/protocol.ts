// What the worker and the extraction process say to each other.
import type { Part } from '../../../shared/passages/split.js';

export interface PageJob {
  kind: 'html';
  html: string;
  /** What relative links start from. */
  url: string;
  /** All of the page, and not only its main content. */
  whole: boolean;
  /** Keeps links' addresses and emphasis, as Markdown. */
  links: boolean;
}

export type Job = PageJob | { kind: 'pdf'; bytes: Uint8Array };

export interface Extracted {
  title: string;
  /** Markdown: one part for each page of a PDF, or for each heading of a web page. */
  parts: Part[];
  /** What the model should know is missing. */
  notes: string[];
  /** Side content was left out, which `whole` would give. */
  isExcerpt?: boolean;
  hasScripts?: boolean;
}

export interface Limits {
  cpuMs: number;
  memoryBytes: number;
  /** A longer text is cut here. */
  characters: number;
}

export type Answer = { extracted: Extracted } | { refusal: string; isSpent?: true };

/** The part of the DOM that is used. Server code has no DOM types. */
export interface DomNode {
  nodeType: number;
  localName: string;
  textContent: string;
  outerHTML: string;
  childNodes: DomNode[];
  children: DomNode[];
  parentElement: DomNode | null;
  firstElementChild: DomNode | null;
  previousElementSibling: DomNode | null;
  getAttribute(name: string): string | null;
  setAttribute(name: string, value: string): void;
  removeAttribute(name: string): void;
  querySelector(selector: string): DomNode | null;
  querySelectorAll(selector: string): DomNode[];
  closest(selector: string): DomNode | null;
  replaceWith(...nodes: (DomNode | string)[]): void;
  remove(): void;
}
