import { createClient } from '../../client/client.js';

// The page is at the router's root, wherever that is mounted.
export const client = createClient({ baseUrl: new URL('.', location.href).href, retries: 1 });
