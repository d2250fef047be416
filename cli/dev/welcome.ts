import { LOCAL_CALLER } from '../../shared/identity.js';
import { asText } from '../../shared/json.js';
import { submit } from '../../store/submissions/admit.js';
import type { Deployment } from '../../workers/temporal/deployment.js';
import { describeSettlement, follow } from '../terminal/follow.js';
import type { ProjectOptions } from '../terminal/options.js';
import { printResult, shellWord } from '../terminal/output.js';
import { sampleBody } from '../terminal/submission-body.js';
import type { Surroundings } from './messages.js';

interface WelcomeOptions extends ProjectOptions {
  /** A Submission to run first. */
  trial?: object;
  signal: AbortSignal;
}

async function tryOut({ store, registry }: Deployment, body: object, options: WelcomeOptions) {
  const { tenant } = LOCAL_CALLER;
  const receipt = await submit(store, registry, body, LOCAL_CALLER);
  printResult(
    options,
    receipt,
    `\nSubmitted  ${JSON.stringify(body)}\nReceipt    ${JSON.stringify(receipt)}`,
  );
  const view = await follow(store, { tenant, runId: receipt.submissionId }, { ...options, tenant });
  if (!view.settlement) return;
  const { output } = view.settlement;
  const answer = output === undefined ? '' : `Answer     ${asText(output)}\n`;
  printResult(options, view, `${answer}${describeSettlement(view.settlement)}`);
}

function banner(
  { url, address, uiUrl }: { url: string; address: string; uiUrl?: string },
  body: object,
): string {
  return [
    `\nAPI        ${url}`,
    `Console    ${url}/`,
    `Temporal   ${address}`,
    ...(uiUrl ? [`Web UI     ${uiUrl}`] : []),
    '\nSubmit, then read the Settlement:',
    `  curl ${url}/v1/submissions -H 'Content-Type: application/json' -d ${shellWord(JSON.stringify(body))}`,
    `  curl '${url}/v1/submissions/SUBMISSION_ID?wait=30'`,
    '\nReady. Saving a file reloads it. Ctrl-C stops everything, and a restart loses nothing.',
  ].join('\n');
}

/** Runs the trial, then says where everything is. */
export async function welcome(deployment: Deployment, { url, uiUrl }: Surroundings, options: WelcomeOptions) {
  const { trial, signal } = options;
  if (trial && !signal.aborted) await tryOut(deployment, trial, options);
  const urls = { url, address: deployment.temporal.address, uiUrl };
  if (!signal.aborted) printResult(options, urls, banner(urls, trial ?? sampleBody(deployment.registry)));
}
