import type { Response } from 'express';
import { RateLimiterMemory, type RateLimiterRes } from 'rate-limiter-flexible';
import type { Limits } from '../../shared/config/front-door.js';
import { PerdureError } from '../../shared/errors.js';
import type { Caller } from '../../shared/identity.js';

function perMinute(whose: string, points: number | undefined) {
  const limiter = points === undefined ? undefined : new RateLimiterMemory({ points, duration: 60 });
  return (key: string, response: Response) =>
    limiter?.consume(key).catch(({ msBeforeNext }: RateLimiterRes) => {
      response.set('retry-after', `${Math.max(1, Math.ceil(msBeforeNext / 1000))}`);
      throw new PerdureError('rate_limited', `This ${whose} is at its limit of ${points} requests a minute`);
    });
}

export function rateLimiter(limits: Limits) {
  const ofPrincipal = perMinute('principal', limits.requestsPerMinute);
  const ofTenant = perMinute('tenant', limits.tenantRequestsPerMinute);
  return async ({ tenant, principal }: Caller, response: Response): Promise<void> => {
    // The principal's comes first, so that one who is over it uses up nothing of the tenant's.
    await ofPrincipal(`${tenant}\n${principal.id}`, response);
    await ofTenant(tenant, response);
  };
}
