import { z } from 'zod';
import { HttpUrl, Secrets } from '../../shared/schemas/checks.js';

export interface LinksOptions {
  /** Turns on signed links, with which a person answers one Request without signing in. */
  links?: {
    /** At least 32 characters. With a list, the first signs and all are accepted, for rotation. */
    secret: string | string[];
    /** Where people reach the API, such as `https://agents.example.com`. Default: where the link was asked for. */
    baseUrl?: string;
  };
}

const Links = z.strictObject({
  secret: Secrets,
  baseUrl: HttpUrl.refine((url) => !/[?#]/.test(url), 'Must have no query or fragment').optional(),
});
export type Links = z.output<typeof Links>;

export const LINK_SHAPE = { links: Links.optional() };

declare module '../../shared/config/registry.js' {
  interface Registry {
    links?: Links;
  }
}
