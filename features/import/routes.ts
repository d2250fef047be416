import { defineRoute } from '../../api/http/route.js';
import { importThread } from './import-thread.js';
import { ImportBody, Imported } from './schemas.js';

export const importRoutes = [
  defineRoute('POST /v1/threads/{threadId}/import', {
    summary: "Open a Thread whose history is the AI SDK's UI messages or model messages. Nothing runs",
    role: 'operator',
    status: 201,
    body: ImportBody,
    reply: Imported,
    handle: (call) => importThread(call, { ...call.caller, ...call.params, ...call.body }),
  }),
];
