// The `perdure` command, run from the checkout's source.
import { importSource, transpile } from './transpile.js';

transpile();
await importSource('cli/main.ts');
