import {
  notifyManager,
  QueryClient,
  useQuery,
  type Query,
  type QueryKey,
  type UseQueryResult,
} from '@tanstack/react-query';
import { useRef } from 'react';
import { hasCode } from './api.js';

export const POLL_MS = 4000;

// By default React learns of a change in a later task, and a second click could get in before a form is busy.
notifyManager.setScheduler(queueMicrotask);

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      // A page never opens on what it showed last time: a Request there may have been answered since.
      gcTime: 0,
      // The client has retried already.
      retry: false,
      // A server on this machine answers while the browser is offline.
      networkMode: 'always',
      refetchOnWindowFocus: false,
      // Structural sharing copies a reply, and would drop keys named `__proto__`.
      structuralSharing: false,
    },
    mutations: { networkMode: 'always' },
  },
});

/** A query that has no data forgets its error during each new try, so the message would blink. */
function useSteadyError({ data, error, errorUpdateCount }: UseQueryResult<unknown>): Error | null {
  const lastError = useRef<Error>(null);
  if (error) lastError.current = error;
  return data === undefined && errorUpdateCount > 0 ? lastError.current : error;
}

/** Loads once, and tries again for as long as the server cannot answer. */
export function useLoaded<Data>(queryKey: QueryKey, queryFn: () => Promise<Data>) {
  const result = useQuery({
    queryKey,
    queryFn,
    refetchInterval: ({ state }) => hasCode(state.error, 'unavailable', 'rate_limited') && POLL_MS,
  });
  return { data: result.data, error: useSteadyError(result) };
}

/**
 * Loads every few seconds while the tab shows. A failed load leaves the data of the one before, unless the server says
 * that it is gone or no longer the caller's to read. `lost` then holds it.
 */
export function usePolled<Data>(queryKey: QueryKey, load: (previous?: Data) => Promise<Data>) {
  const result = useQuery({
    queryKey,
    queryFn: () => load(queries.getQueryData(queryKey)),
    refetchInterval: POLL_MS,
    refetchOnWindowFocus: true,
    meta: { polled: true },
  });
  const error = useSteadyError(result);
  if (hasCode(error, 'not_found', 'forbidden')) return { error, lost: result.data };
  return { data: result.data, error };
}

// A load in flight may have read too early, so another follows it. Cancelling it would starve a busy Thread's page.
async function reload({ queryKey, promise }: Query) {
  await Promise.allSettled([promise]);
  await queries.refetchQueries({ queryKey, exact: true, type: 'active' }, { cancelRefetch: false });
}

/** Makes everything that polls load at once. */
export function reloadAll(): void {
  for (const query of queries.getQueryCache().getAll()) if (query.meta?.polled) void reload(query);
}
