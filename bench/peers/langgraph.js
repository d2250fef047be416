import { randomUUID } from 'node:crypto';
import { AIMessage, HumanMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import Sqlite from 'better-sqlite3';
import { z } from 'zod';
import { serve, settings, timing } from '../system.js';
import { ANSWER, expectAnswer, lookUp, nextCall } from '../workload.js';

const db = new Sqlite(`${settings().folder}/langgraph.db`);
db.pragma('journal_mode = WAL');
db.pragma('synchronous = FULL');

function model({ messages }) {
  const call = nextCall(messages.at(-1).content);
  const reply = call
    ? { content: '', tool_calls: [{ id: call.id, name: call.name, args: call.input }] }
    : ANSWER;
  return { messages: [new AIMessage(reply)] };
}

const graph = new StateGraph(MessagesAnnotation)
  .addNode('model', model)
  .addNode('tools', new ToolNode([tool(lookUp, { name: 'look_up', schema: z.object({ left: z.number() }) })]))
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition)
  .addEdge('tools', 'model')
  .compile({ checkpointer: new SqliteSaver(db) });

const sum = (column, table, id) =>
  db.prepare(`select sum(length(${column})) from ${table} where thread_id = ?`).pluck().get(id);

serve(
  timing({
    async run(turns) {
      const id = randomUUID();
      const options = { configurable: { thread_id: id }, durability: 'sync', recursionLimit: 2 * turns + 5 };
      const { messages } = await graph.invoke({ messages: [new HumanMessage(`${turns}`)] }, options);
      expectAnswer(messages.at(-1).content);
      return id;
    },
    bytes: (id) => sum('checkpoint', 'checkpoints', id) + sum('value', 'writes', id),
  }),
);
