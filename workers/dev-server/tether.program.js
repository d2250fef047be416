// @ts-check
// Runs a command, and kills it when this process's input closes. A parent that gets SIGKILL cannot clean up, but the
// system closes its pipes.
import { spawn } from 'node:child_process';

const [command = '', ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: ['ignore', 'inherit', 'inherit'] });
const kill = () => child.kill('SIGKILL');
child.on('error', (error) => console.error(error.message)).on('close', () => process.exit());
process.stdin.on('close', kill).resume();
process.on('SIGTERM', kill).on('SIGINT', kill).on('SIGHUP', kill);
