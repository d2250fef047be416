import { Command } from 'commander';
import { parseInput } from '../../shared/errors.js';
import { checkFiles } from '../../shared/submissions/check-files.js';
import { nameFiles } from '../../shared/files/name-files.js';
import { Key, newId } from '../../shared/identity.js';
import type { RequestView } from '../../shared/requests/request.js';
import { findAgent } from '../../shared/submissions/submission.js';
import type { Backend } from '../../store/backend.js';
import { uploadContent } from '../../store/files/uploads.js';
import { respond } from '../../store/access/request-access.js';
import { abort } from '../../store/settlement/settle.js';
import { submit } from '../../store/submissions/admit.js';
import { selectThread } from '../../store/log/thread-log.js';
import { untilDevIsCurrent } from '../session/dev-notice.js';
import { exitCodeOf } from '../terminal/exit-codes.js';
import { follow, report, saySources } from '../terminal/follow.js';
import {
  addOptions,
  callerOf,
  callerOptions,
  commandLine,
  outOption,
  type CallerOptions,
} from '../terminal/options.js';
import { say } from '../terminal/output.js';
import { fileOption, readFiles, type LocalFile } from '../terminal/read-files.js';
import { valueFor } from '../terminal/read-value.js';
import { ReplyPrinter } from '../terminal/reply-printer.js';
import { provide } from '../session/see-through.js';
import { withSession } from '../session/session.js';
import { stopSignal } from '../terminal/stop-signal.js';
import { openTerminal, payloadFor, PROMPTS, sayRefusal } from '../terminal/terminal.js';
import { saveFiles } from '../terminal/save-files.js';

interface Options extends CallerOptions {
  thread?: string;
  model?: string;
  file?: string[];
  out?: string;
  worker: boolean;
}

async function converse(
  { store, registry }: Backend,
  agent: string,
  threadId: string,
  options: Options & { signal: AbortSignal; files: LocalFile[] },
) {
  const caller = callerOf(options);
  const leaving = new AbortController();
  const signal = AbortSignal.any([options.signal, leaving.signal]);
  const terminal = openTerminal(signal);
  let running: string | undefined;
  let isAsking = false;
  terminal.readline.on('SIGINT', () => {
    if (!running || isAsking) return leaving.abort();
    void abort(store, { ...caller, runId: running }, caller.principal.id).catch(sayRefusal);
    running = undefined;
  });

  async function onRequest(request: RequestView): Promise<void> {
    if (request.kind === 'consent') return say(`? ${request.about}\n  ${PROMPTS.consent}\n  ${request.url}`);
    // The arguments are shown whole: they are what is approved.
    if (request.kind !== 'clarification') say(`? ${request.tool} ${JSON.stringify(request.arguments)}`);
    for (const { outcome, at, arguments: args } of request.earlierCalls ?? [])
      say(`  Called before, at ${at}, with ${JSON.stringify(args)}: ${outcome.replace('_', ' ')}`);
    say(`? ${request.about}\n  ${PROMPTS[request.kind]}`);
    isAsking = true;
    await terminal.dropTypedAhead();
    while (isAsking) {
      const line = await terminal.ask('? ');
      if (line === undefined) return leaving.abort();
      try {
        await respond(store, registry, {
          ...caller,
          requestId: request.id,
          payload: payloadFor(request, line),
        });
        isAsking = false;
      } catch (error) {
        // Asks again only after an invalid answer. Any other refusal means that it is someone else's to answer, or is
        // answered.
        isAsking = sayRefusal(error).code === 'invalid_input';
      }
    }
  }

  async function hearOut(runId: string): Promise<void> {
    running = runId;
    const printer = options.json ? undefined : new ReplyPrinter(process.stdout);
    const view = await follow(store, { ...caller, runId }, { ...options, signal, printer, onRequest });
    running = undefined;
    process.exitCode = report(view, { ...options, printer, quiet: true });
    if (view.settlement) saySources(view.settlement);
    await saveFiles(store, view, options);
  }

  const thread = await selectThread(store.db, { ...caller, threadId }).executeTakeFirst();
  if (thread?.laneHolder) await hearOut(thread.laneHolder);
  let unsent = options.files;
  while (true) {
    const line = await terminal.ask('> ');
    if (line === undefined) break;
    try {
      await untilDevIsCurrent(options.dataDir, signal);
      const input = valueFor(findAgent(registry, agent).inputSchema, line, 'The input');
      const files = await nameFiles(unsent, (file) => uploadContent(store, caller, file));
      const body = { agent, input, model: options.model, files };
      const { submissionId } = await submit(store, registry, body, { ...caller, threadId });
      unsent = [];
      await hearOut(submissionId);
    } catch (error) {
      process.exitCode = exitCodeOf(sayRefusal(error));
    }
  }
  terminal.readline.close();
}

export const chat = addOptions(new Command('chat'), callerOptions)
  .summary('talk to an agent, and answer what it asks')
  .description(
    'Send each line to one Thread and stream the reply. Approvals and questions are asked in place. ' +
      'Ctrl-C aborts a running reply; at a prompt, Ctrl-C or Ctrl-D leaves.',
  )
  .argument('<agent>', "the agent's id")
  .option('-t, --thread <id>', 'the Thread to open or go on with (default: a new one)')
  .option('-m, --model <name>', "one of the config's `models`")
  .addOption(fileOption('an image, a PDF or a text file to send with the first message; may be repeated'))
  .addOption(outOption())
  .option('--no-worker', 'start nothing, and leave the Runs to the workers that are up')
  .action((agent: string, options: Options) =>
    withSession(options, async (session) => {
      const files = await readFiles(options.file);
      checkFiles(session.registry, findAgent(session.registry, agent), {
        files,
        model: options.model ?? null,
      });
      const threadId = parseInput(Key, options.thread ?? newId('thr'), '--thread');
      const signal = stopSignal();
      const { deployment, failures } = await provide(session, { ...options, agentIds: [agent] }, signal);
      say(`Come back to this chat with \`${commandLine(['chat', agent, '--thread', threadId], options)}\`.`);
      await Promise.race([converse(deployment, agent, threadId, { ...options, signal, files }), ...failures]);
    }),
  );
