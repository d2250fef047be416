import type { ToolHost } from '../../activities/host.js';
import { PerdureError } from '../../shared/errors.js';
import { McpFailure } from './failure.js';
import { accountOf, renewGrant, usableGrant, type Account, type Grant } from './oauth/grants.js';
import type { Settings } from './options.js';
import { poolOf, unlessAborted, type Lease, type ServerLink } from './pool.js';
import type { Redact } from './redact.js';

/** Whatever goes wrong in getting a token, nothing has been sent. */
function asUnsent(error: unknown): never {
  if (error instanceof McpFailure || error instanceof PerdureError) throw error;
  throw new McpFailure('unsent', 'its token could not be read');
}

/** A toolkit's server as one Run reaches it: through the worker's pool, and with its principal's token. */
export class RemoteServer {
  /** The link that was used last. */
  link?: ServerLink;
  readonly account?: Account;

  constructor(
    readonly settings: Settings,
    private readonly lease: Lease,
    private readonly host: ToolHost,
  ) {
    if ('url' in settings && settings.oauth)
      this.account = accountOf(host, settings.name, settings.url, settings.oauth);
  }

  readonly redact: Redact = (text) => this.link?.redact(text) ?? text;

  /** `request` must be a single one: after HTTP 401 it is made again, with a refreshed token. */
  async use<Result>(signal: AbortSignal, request: (link: ServerLink) => Promise<Result>): Promise<Result> {
    const { account } = this;
    const grant = account && (await unlessAborted(signal, usableGrant(account).catch(asUnsent)));
    try {
      return await this.under(grant, request);
    } catch (error) {
      if (!account || !grant || !(error instanceof McpFailure) || error.challenge?.status !== 401)
        throw error;
      const renewed = await unlessAborted(signal, renewGrant(account, grant).catch(asUnsent));
      if (!renewed) throw error;
      return this.under(renewed, request);
    }
  }

  private under<Result>(grant: Grant | undefined, request: (link: ServerLink) => Promise<Result>) {
    // A new consent may be for another account, so it gets a session of its own. A refreshed token keeps the old one.
    const lease = this.account ? { ...this.lease, grantedAt: grant?.row.grantedAt ?? null } : this.lease;
    return poolOf(this.host.backend).use(lease, (link) => {
      if (grant) link.carry(grant.tokens.accessToken);
      this.link = link;
      return request(link);
    });
  }
}
