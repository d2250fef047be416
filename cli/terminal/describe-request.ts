import { editableIn, type RequestKind, type RequestView } from '../../shared/requests/request.js';
import { preview } from '../../shared/text.js';
import { commandLine, type StoreOptions } from './options.js';

const ANSWERS: Record<RequestKind, [command: string, rest: string][]> = {
  approval: [
    ['approve', ''],
    ['deny', ' [--reason <text>]'],
  ],
  clarification: [['respond', ' <answer>']],
  unknown_outcome: [['resolve', ' completed [--result <json>] | never_happened | retry | abort']],
  client_tool: [['respond', ` '{"output": …}'`]],
  consent: [['respond', ` '{"granted": false}'`]],
};

/** A Request, with the commands that answer it. The arguments are shown whole: they are what is approved. */
export function describeRequest(request: RequestView, options: StoreOptions): string {
  const { id, kind, about, tool, threadId, openedAt, expiresAt, evidence, earlierCalls = [] } = request;
  const editable = editableIn(request.expects);
  return [
    `${id}  ${kind}  ${preview(about, 4000)}`,
    `call     ${tool} ${JSON.stringify(request.arguments)}`,
    ...earlierCalls.map(
      (call) =>
        `earlier  ${call.outcome.replace('_', ' ')}, ${call.at}: ${tool} ${JSON.stringify(call.arguments)}`,
    ),
    `thread   ${threadId}`,
    `opened   ${openedAt}${expiresAt ? `, expires ${expiresAt}` : ''}`,
    ...(request.url ? [`link     ${request.url}`, `for      ${request.for}`] : []),
    ...(request.role ? [`role     ${request.role}`] : []),
    ...(editable.length > 0 ? [`editable ${editable.join(', ')}, with --edits <json>`] : []),
    ...(kind === 'clarification' || kind === 'client_tool'
      ? [`expects  ${JSON.stringify(request.expects)}`]
      : []),
    ...(evidence ? [`evidence ${JSON.stringify(evidence)}`] : []),
    ...ANSWERS[kind].map(([command, rest]) => `answer   ${commandLine([command, id], options)}${rest}`),
  ].join('\n  ');
}
