import { client } from '../data/api.js';
import { usePolled } from '../data/queries.js';

const MOST_COUNTED = 99;

/** How many Requests are open. `label` is that number as it is shown, such as `99+`. */
export function useOpenCount() {
  const { data, error } = usePolled(['open count'], () => client.requests({ limit: MOST_COUNTED + 1 }));
  const open = data?.requests.length ?? 0;
  return { open, label: open > MOST_COUNTED ? `${MOST_COUNTED}+` : `${open}`, error };
}
