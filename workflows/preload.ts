// Loaded once for all of a worker's workflows, before the sandbox freezes its globals. So no module of the bundle may
// keep state outside a workflow's function.
import './index.js';

// The SDK captures and maps a stack for every promise, which was a third of a workflow's CPU. These stacks would hold
// none of a user's code, and a Run's current details say what it waits for.
Error.stackTraceLimit = 0;
