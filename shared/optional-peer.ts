import { messageOf, PerdureError } from './errors.js';

/**
 * Loads an optional peer, or says what to install.
 * Pass the import itself, which keeps its types: `optionalPeer('x', 'perdure/x', () => import('x'))`.
 */
export async function optionalPeer<Module>(
  name: string,
  neededBy: string,
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    const { code } = Object(cause) as { code?: string };
    // A peer that is there, but lacks a package of its own, must show its own error.
    const missing = code?.endsWith('MODULE_NOT_FOUND') && messageOf(cause).includes(`'${name}`);
    if (!missing) throw cause;
    throw new PerdureError('invalid_config', `${neededBy} needs a package. Run: npm install ${name}`, {
      cause,
    });
  }
}
