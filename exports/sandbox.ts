export { bubblewrapSandbox } from '../activities/sandbox/bubblewrap.js';
export type { SandboxFiles } from '../activities/sandbox/files.js';
export { sandboxTools } from '../activities/sandbox/sandbox-tools.js';
export type { Sandbox, SandboxProcesses } from '../activities/sandbox/sandbox.js';
export type { CommandResult } from '../activities/sandbox/supervise.js';
export { unisolatedSandbox } from '../activities/sandbox/unisolated.js';
export type { SandboxOptions } from '../shared/sandbox/options.js';
