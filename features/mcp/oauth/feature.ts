import type { Feature } from '../../../activities/feature.js';
import { inThread } from '../../../store/log/thread-log.js';
import { codeOf, revoke, type Tokens } from './authority.js';
import { unseal } from './seal.js';

/** About a day. The job is the last copy of the tokens, so it must end. */
const REVOCATION_TRIES = 36;

export const oauth: Feature = {
  async onErase({ db }, ref) {
    await db.deleteFrom('oauthConsents').where(inThread(ref)).execute();
  },
  jobs: ({ registry, logger }) => ({
    revoke_tokens: {
      atOnce: 8,
      backoff: { initialInterval: 1000, backoffCoefficient: 2, maximumInterval: 3_600_000 },
      async run({ grantId, sealed }) {
        const tokens = registry.oauth && (await unseal<Tokens>(registry.oauth, grantId, sealed));
        if (!tokens) throw new Error('No `oauth.secret` of this process opens the tokens');
        await revoke(tokens);
      },
      async onFailure(_tx, { tenant, grantId, attempt }, error) {
        if (attempt < REVOCATION_TRIES) return undefined;
        logger.warn({ tenant, grantId, code: codeOf(error) }, 'Tokens were erased, but could not be revoked');
        return 'give up';
      },
    },
  }),
};
