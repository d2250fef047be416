import { hash } from 'node:crypto';
import { canonicalJson } from './json.js';

export const sha256 = (text: string): string => hash('sha256', text);

/** The SHA-256 of a value's canonical JSON. */
export const digestOf = (value: unknown): string => sha256(canonicalJson(value));
