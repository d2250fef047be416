import type { Route } from '../http/route.js';

export const consoleRoutes: Route[] = [];
