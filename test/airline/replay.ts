import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listen } from '../api/auth/support.js';
import { mirrored, spawnCli } from '../support/cli.js';
import { startModel } from './model.js';

/**
 * Runs `perdure replay` in an empty folder, with a model that follows `conversations`, or with none. Gives its report,
 * with the number of requests that reached the airline and the files that appeared, such as a database.
 */
export async function replayExports(args, conversations?) {
  let airlineRequests = 0;
  const airline = await listen((_request, response) => {
    airlineRequests++;
    response.end();
  });
  const model = conversations && (await startModel(conversations));
  const cwd = mkdtempSync(join(tmpdir(), 'perdure-airline-'));
  try {
    const config = mirrored('test/airline/airline.config.ts');
    const env = { ...model?.env(), AIRLINE_URL: airline.url };
    const { code, stdout } = await spawnCli(['replay', ...args, '--config', config, '--json'], { cwd, env })
      .exited;
    return { code, ...JSON.parse(stdout), airlineRequests, filesMade: readdirSync(cwd) };
  } finally {
    await Promise.all([airline.close(), model?.close()]);
    rmSync(cwd, { recursive: true });
  }
}
