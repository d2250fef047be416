import { defineAgent, defineEventSource, defineMemory, defineTool, hmacWebhook } from 'perdure';
import { memoryTools, scheduleTools, subscriptionTools } from 'perdure';
import { z } from 'zod';

const NEWS = [
  { topic: 'databases', title: 'The orders database moves to its new host on Friday' },
  { topic: 'security', title: 'Staging keys are being rotated this week' },
  { topic: 'design', title: 'The new checkout page is ready for review' },
];

const readNews = defineTool({
  name: 'read_news',
  description: "Read the team's news of the day.",
  input: z.object({}),
  execution: 'readonly',
  run: () => NEWS.map(({ topic, title }) => `${topic}: ${title}`).join('\n'),
});

export const preferences = defineMemory({ name: 'preferences', description: 'What the user cares about.' });

const secret = process.env.DEPLOYS_SECRET;

export const deploys = defineEventSource({
  name: 'deploys',
  description: 'A deploy has ended.',
  event: z.object({ id: z.string(), service: z.string(), status: z.enum(['succeeded', 'failed']) }),
  eventId: ({ id }) => id,
  webhook: secret ? hmacWebhook({ secret }) : undefined,
});

export const assistant = defineAgent({
  id: 'assistant',
  description: 'Writes a daily digest that follows your preferences, and tells you of deploys.',
  instructions: [
    'Remember each preference that the user states.',
    'When asked for a regular digest, schedule it with a cron in their time zone.',
    'To write a digest, recall their preferences, read the news, and report only what they care about.',
    'When asked to watch deploys, subscribe, and report each event in one line.',
  ].join('\n'),
  tools: [
    readNews,
    memoryTools(preferences),
    scheduleTools({ minInterval: '1h' }),
    subscriptionTools({ sources: [deploys], continuous: true }),
  ],
});
