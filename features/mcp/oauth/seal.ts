import { createHmac } from 'node:crypto';
import { EncryptJWT, errors, jwtDecrypt } from 'jose';
import type { OAuth } from './config.js';

/** A key for each row, so that a value which is copied to another principal's row does not open. */
const keyOf = (secret: string, rowId: string) =>
  createHmac('sha256', secret).update(`perdure oauth ${rowId}`).digest();

export const seal = ({ secret }: OAuth, rowId: string, value: object): Promise<string> =>
  new EncryptJWT({ value })
    .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
    .encrypt(keyOf(secret[0]!, rowId));

/** Undefined if none of the config's secrets opens it. */
export async function unseal<Value>(oauth: OAuth, rowId: string, sealed: string): Promise<Value | undefined> {
  for (const secret of oauth.secret) {
    try {
      return (await jwtDecrypt<{ value: Value }>(sealed, keyOf(secret, rowId))).payload.value;
    } catch (error) {
      if (!(error instanceof errors.JWEDecryptionFailed)) throw error;
    }
  }
  return undefined;
}
