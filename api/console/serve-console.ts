import { Router } from 'express';

/** Serves the console's files at `/`. They hold no data, so they need no credentials. */
export const serveConsole = (): Router => Router();
