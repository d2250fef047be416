// Preloaded into the processes of a test cluster. The first of them to reach the armed failpoint dies there.
import { appendFileSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { subscribe } from 'node:diagnostics_channel';
import { join } from 'node:path';

const file = (name) => join(process.env.PERDURE_TEST_FOLDER, name);

subscribe('perdure:commit', ({ commit, phase }: any) => {
  let armed;
  try {
    armed = JSON.parse(readFileSync(file('failpoint'), 'utf8'));
    if (armed.commit !== commit || armed.phase !== phase) return;
    // Hits are counted in a file, a byte each, so that all processes count together.
    appendFileSync(file('failpoint.hits'), '.');
    if (statSync(file('failpoint.hits')).size < armed.nth) return;
    renameSync(file('failpoint'), file('failpoint.spent'));
  } catch (error) {
    if (error.code === 'ENOENT') return;
    throw error;
  }
  writeFileSync(file('failpoint.victim'), `${process.pid}`);
  process.kill(process.pid, 'SIGKILL');
});
