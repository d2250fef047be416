// What Perdure does not pass, under the reason why. Everything else must pass. `name:check` excludes one check alone.

const client = {
  'An extension for tokens that are no person’s. Such a token is given in `headers`': [
    'auth/client-credentials-basic',
    'auth/client-credentials-jwt',
    'auth/enterprise-managed-authorization',
    'auth/wif-jwt-bearer',
  ],
  'The DPoP extension is not spoken': ['auth/dpop', 'auth/dpop-nonce'],
  '`$schema` is taken out of what a model is shown, as some providers refuse it': [
    'json-schema-2020-12-preservation:json-schema-2020-12-client-$schema-preserved',
  ],
};

const server = {
  'Only tools are served: no prompts, resources, completions or logging': [
    'caching:sep-2549-prompts-list-caching-hints',
    'caching:sep-2549-resources-list-caching-hints',
    'caching:sep-2549-resources-templates-list-caching-hints',
    'completion-complete',
    'input-required-result-non-tool-request',
    'logging-set-level',
    'prompts-get-embedded-resource',
    'prompts-get-simple',
    'prompts-get-with-args',
    'prompts-get-with-image',
    'prompts-list',
    'resources-list',
    'resources-read-binary',
    'resources-read-text',
    'resources-subscribe',
    'resources-templates-read',
    'resources-unsubscribe',
    'sep-2164-resource-not-found',
    'tools-call-with-logging',
  ],
  'They need a tool that returns given content. An agent’s result is its Settlement, as JSON': [
    'tasks-request-headers:tasks-headers-tolerate-mcp-method-on-tools-call',
    'tools-call-audio',
    'tools-call-embedded-resource',
    'tools-call-image',
    'tools-call-mixed-content',
  ],
  'They need a tool with a given schema. An agent’s own schema is nested under `input`': [
    'http-custom-header-server-validation',
    'json-schema-2020-12',
  ],
  'No session is kept and no reply is streamed, so that any API process can answer. Revision 2025-11-25 needs them to ask':
    [
      'elicitation-sep1034-defaults',
      'elicitation-sep1330-enums',
      'server-session-lifecycle',
      'server-sse-multiple-streams:server-sse-multiple-streams-session',
      'server-sse-polling',
      'tools-call-elicitation',
    ],
  'Progress notifications are optional, and not sent. Long work is a task, or comes back with its status': [
    'tools-call-with-progress',
  ],
  'No log message is ever sent. This check also wants a whole Run within 500 ms, which a busy machine misses':
    ['server-stateless:sep-2575-server-no-log-without-loglevel'],
  'An agent has its own model, and asks no client for sampling or roots': [
    'input-required-result-basic-list-roots',
    'input-required-result-basic-sampling',
    'input-required-result-capability-check',
    'input-required-result-multiple-input-requests',
    'tools-call-sampling',
  ],
  'They fix what the protocol leaves to a server. Here a question’s key is its Request’s id, and the state its Submission’s':
    ['input-required-result-basic-elicitation', 'input-required-result-multi-round:sep-2322-multi-round-r2'],
  'It sends answers with no `requestState`, for a question that was never asked. Here that is a new call': [
    'input-required-result-ignore-extra-params',
  ],
  'No agent demands a capability: work that waits comes back with its status instead': [
    'server-stateless:sep-2575-missing-capability-http-400',
    'server-stateless:sep-2575-server-rejects-undeclared-capability',
    'tasks-required-task-error',
  ],
  'A task is a Submission: it exists before its first question, and its failure is a result with `isError`': [
    'tasks-lifecycle:sep-2663-tasks-get-status-failed',
    'tasks-mrtr-composition',
  ],
  'The suite itself skips it': ['tasks-status-notifications'],
};

export const EXCLUDED = { client, server };
