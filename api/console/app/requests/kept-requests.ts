import type { RequestView } from '../../../../shared/requests/request.js';
import { client, hasCode } from '../data/api.js';

/** A Request as a list holds it. One is `gone` once its Thread has been erased. */
export type KeptRequest = Omit<RequestView, 'status'> & {
  status: RequestView['status'] | 'gone';
};

const mayChange = ({ status, call }: KeptRequest) =>
  status === 'open' || (status === 'answered' && ['pending', 'unknown'].includes(call?.outcome ?? ''));

async function readAgain(request: KeptRequest): Promise<KeptRequest> {
  try {
    return await client.request(request.id);
  } catch (error) {
    if (hasCode(error, 'not_found')) return { ...request, status: 'gone' };
    throw error;
  }
}

/** The Requests shown so far, updated in place, followed by those of `listed` that are new. */
export async function keepInPlace(shown: KeptRequest[], listed: RequestView[]): Promise<KeptRequest[]> {
  const kept = shown.map(async (request) => {
    if (!mayChange(request)) return request;
    const current = listed.find(({ id }) => id === request.id) ?? (await readAgain(request));
    return { ...request, ...current };
  });
  const arrived = listed.filter(({ id }) => !shown.some((request) => request.id === id));
  return [...(await Promise.all(kept)), ...arrived];
}
