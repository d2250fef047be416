import { z } from 'zod';
import type { Registry } from '../../../shared/config/registry.js';
import { PerdureError } from '../../../shared/errors.js';
import { HttpUrl, Secrets } from '../../../shared/schemas/checks.js';

export interface OAuthOptions {
  /** Lets each principal connect their own account to an `mcpToolkit` that has `oauth`. */
  oauth?: {
    /** Encrypts the tokens. At least 32 characters. With a list, the first encrypts and all decrypt, for rotation. */
    secret: string | string[];
    /** Where people come back after a consent: the console's address, or a page that calls `completeConsent`. */
    redirectUrl: string;
    /** What a consent page calls this application. Default `Perdure`. */
    clientName?: string;
  };
}

const OAuth = z.strictObject({
  secret: Secrets,
  redirectUrl: HttpUrl.refine((url) => !url.includes('#'), 'Must have no fragment'),
  clientName: z.string().trim().min(1).default('Perdure'),
});
export type OAuth = z.output<typeof OAuth>;

export const OAUTH_SHAPE = { oauth: OAuth.optional() };

declare module '../../../shared/config/registry.js' {
  interface Registry {
    oauth?: OAuth;
  }
}

export function oauthOf({ oauth }: Registry): OAuth {
  if (oauth) return oauth;
  throw new PerdureError(
    'invalid_config',
    'OAuth is off. Add `oauth: { secret, redirectUrl }` to the config',
  );
}
