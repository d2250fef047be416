import { buffer } from 'node:stream/consumers';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { listen } from '../../api/auth/support.js';

/** The official server, for revision 2026-07-28 alone. `intercept` may answer in its place. */
export async function serveModern(tools, { legacy = 'reject' } = {} as any) {
  const store = new InMemoryTaskStore();
  const methods: string[] = [];
  const handler = createMcpHandler(
    () => {
      const tasks = new TasksExtension(store, { defaultPollIntervalMs: 50 });
      const server = new McpServer({ name: 'test', version: '1' }, { extensions: [tasks] });
      async function startTask(ctx) {
        const task = await tasks.create(ctx);
        return { task, handle: store.handle(task.taskId) };
      }
      for (const [name, run] of Object.entries<any>(tools))
        server.registerTool(name, { description: name }, (ctx) => run(ctx, () => startTask(ctx)));
      return server;
    },
    { legacy },
  );
  const endpoint = { store, methods, intercept: undefined as any };
  const { url, close } = await listen(async (request, response) => {
    const bytes = await buffer(request);
    const message = request.headers['content-type'] === 'application/json' ? JSON.parse(`${bytes}`) : {};
    if (await endpoint.intercept?.(message, response, request, bytes)) return;
    methods.push(message.method);
    const { method, headers } = request;
    const answer = await handler.fetch(
      new Request(url, { method, headers, body: bytes.length > 0 ? bytes : null }),
    );
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
  const count = (method) => methods.filter((each) => each === method).length;
  return Object.assign(endpoint, {
    url: `${url}/mcp`,
    count,
    close: () => close().then(() => store.close()),
  });
}
