import { Argument, Command } from 'commander';
import { PerdureError } from '../../shared/errors.js';
import { toJson, type Json } from '../../shared/json.js';
import { OutcomeAnswer, type RequestKind, type RequestView } from '../../shared/requests/request.js';
import { getRequest, requestView } from '../../store/requests/request-rows.js';
import { respond as recordResponse } from '../../store/access/request-access.js';
import { addOptions, callerOptions, callerOf, parseJson, type CallerOptions } from '../terminal/options.js';
import { printResult } from '../terminal/output.js';
import { argumentText, valueFor } from '../terminal/read-value.js';
import { untilDevIsCurrent } from '../session/dev-notice.js';
import { withLedger } from '../session/deploy.js';

const COMMANDS: Record<RequestKind, string> = {
  approval: '`approve` or `deny`',
  clarification: '`respond`',
  unknown_outcome: '`resolve`',
  client_tool: '`respond`',
  consent: '`respond`',
};

const answering = (name: string, summary: string) =>
  addOptions(new Command(name), callerOptions)
    .summary(summary)
    .argument('<request>', 'its id, from `perdure requests`');

async function answer(requestId: string, options: CallerOptions, payloadFor: (request: RequestView) => Json) {
  await withLedger(options, async ({ store, registry }) => {
    await untilDevIsCurrent(options.dataDir);
    const payload = payloadFor(requestView(await getRequest(store.db, options.tenant, requestId)));
    const request = await recordResponse(store, registry, { ...callerOf(options), requestId, payload });
    const outcome = request.status === 'open' ? 'Its Run is aborted; the Request stays open' : 'Answered';
    printResult(options, request, `${outcome}: ${request.id} ${JSON.stringify(payload)}`);
  });
}

const only = (kind: RequestKind, payload: object) => (request: RequestView) => {
  if (request.kind === kind) return toJson(payload);
  const advice = `Answer it with ${COMMANDS[request.kind]}.`;
  throw new PerdureError('invalid_input', `${request.id} is of kind ${request.kind}. ${advice}`);
};

export const approve = answering('approve', 'approve a Tool Call')
  .description('Let the Tool Call that an approval Request is about run.')
  .option('--edits <json>', 'new values for its editable fields, such as {"cents":1200}', parseJson)
  .action((id: string, options: CallerOptions & { edits?: Json }) =>
    answer(id, options, only('approval', { approved: true, edits: options.edits })),
  );

export const deny = answering('deny', 'deny a Tool Call')
  .description('Refuse the Tool Call that an approval Request is about. The Run goes on without it.')
  .option('--reason <text>', 'shown to the model')
  .action((id: string, options: CallerOptions & { reason?: string }) =>
    answer(id, options, only('approval', { approved: false, reason: options.reason })),
  );

export const resolve = answering('resolve', 'say what became of an Unknown Outcome')
  .description('Say what became of a Tool Call whose worker was lost, so that its parked Run can go on.')
  .addArgument(
    new Argument('<resolution>', 'what became of it').choices(OutcomeAnswer.shape.resolution.options),
  )
  .option('--result <json>', 'with `completed`: what the tool would have returned', parseJson)
  .action((id: string, resolution: string, options: CallerOptions & { result?: Json }) =>
    answer(id, options, only('unknown_outcome', { resolution, result: options.result })),
  );

export const respond = answering('respond', 'answer a clarification, or any Request')
  .description('Answer a Request with a value that fits its schema.')
  .argument('<answer>', 'text where text is expected, else JSON; - reads standard input')
  .action(async (id: string, argument: string, options: CallerOptions) => {
    const text = await argumentText(argument);
    await answer(id, options, ({ expects }) => valueFor(expects, text, 'The answer'));
  });
