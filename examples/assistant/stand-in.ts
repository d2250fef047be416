import { scriptedModel } from 'perdure/testing';

const call = (name: string, input: object) => ({ toolCalls: [{ name, input }] });

function digest(preferences: string, news: string): string {
  const lines = news.split('\n');
  const wanted = lines.filter((line) => preferences.toLowerCase().includes(line.split(':')[0] ?? ''));
  return ['Your digest:', ...(wanted.length > 0 ? wanted : lines)].join('\n- ');
}

/** Plays the model when there is no API key. It knows the sentences in this example's README. */
export const assistantStandIn = scriptedModel(({ input, results }) => {
  const [first, second] = results.map(({ output }) =>
    typeof output === 'string' ? output : JSON.stringify(output),
  );
  if (first && second) return digest(first, second);
  if (first) return results[0]?.isError ? first : 'Done.';

  const [, service, status] = /"service":"(.*?)","status":"(\w+)"/.exec(input) ?? [];
  if (service) return `The deploy of ${service} ${status}.`;
  const [, hour, minute, timeZone] = /every day at (\d+):(\d+)(?: in ([\w/]+))?/i.exec(input) ?? [];
  if (hour)
    return call('schedule_follow_up', {
      note: 'Write the digest.',
      cron: `${minute} ${hour} * * *`,
      timeZone,
    });
  if (/digest/i.test(input))
    return {
      toolCalls: [
        { name: 'preferences_recall', input: { query: '' } },
        { name: 'read_news', input: {} },
      ],
    };
  if (/deploy/i.test(input)) {
    const where = [{ path: 'status', anyOf: ['failed'] }];
    return call('subscribe_to_deploys', { note: 'Report this deploy.', where, continuous: true });
  }
  return call('preferences_remember', { text: input });
});
