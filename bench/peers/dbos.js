import { DBOS } from '@dbos-inc/dbos-sdk';
import { serve, settings, timing } from '../system.js';
import { ANSWER, expectAnswer, lookUp, nextCall } from '../workload.js';

const agent = DBOS.registerWorkflow(async function agent(turns) {
  const messages = [`${turns}`];
  for (;;) {
    const reply = await DBOS.runStep(async () => nextCall(messages.at(-1)) ?? ANSWER, { name: 'model' });
    if (reply === ANSWER) return reply;
    messages.push(reply, await DBOS.runStep(async () => lookUp(reply.input), { name: 'look_up' }));
  }
});

DBOS.setConfig({
  name: 'bench',
  systemDatabaseUrl: settings().postgresUrl,
  logLevel: 'error',
  enableOTLP: false,
  runAdminServer: false,
});
await DBOS.launch();

serve(
  timing({
    async run(turns) {
      const handle = await DBOS.startWorkflow(agent)(turns);
      expectAnswer(await handle.getResult());
      return handle.workflowID;
    },
    bytes: async (id) => JSON.stringify(await DBOS.listWorkflowSteps(id)).length,
  }),
);
