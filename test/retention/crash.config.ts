import { defineAgent, defineConfig } from 'perdure';
import { scriptedModel } from 'perdure/testing';

export default defineConfig({
  model: scriptedModel(({ input }) => input),
  agents: [defineAgent({ id: 'echo', instructions: 'Repeat.' })],
  retention: { maxAge: '2s' },
});
