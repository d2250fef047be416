// Runs one TypeScript file of the checkout, with `perdure` meaning today's source.
import { importSource, transpile } from './transpile.js';

transpile();
await importSource(process.argv.splice(2, 1)[0]);
