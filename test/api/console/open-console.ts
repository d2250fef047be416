import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { defineAgent, defineTool, bindAgent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';
import { startBrowser } from '../../support/browser.js';
import { startStack } from '../../support/stack.js';

export const tool = (name, options) =>
  defineTool({ name, description: name, input: z.object({}), ...options });

export const agent = (id, script, options = {}) =>
  bindAgent(defineAgent({ id, instructions: `You are ${id}.`, ...options }), scriptedModel(script));

/** Calls one tool, then says what it gave. */
export const calling =
  (name, input = {}) =>
  ({ results: [result] }) =>
    result ? `Got ${JSON.stringify(result.output)}` : { toolCalls: [{ name, input }] };

/** One stack and one browser for a file. A test fails if a page that it opened had any problem. */
export function useConsole(configOf, options?) {
  const opened: any[] = [];
  const shared: any = {
    async open(place = 'threads', url = `${shared.stack.url}/`) {
      const tab = await shared.browser.open(`${url}#/${place}`);
      opened.push(tab);
      const { page } = tab;
      return Object.assign(page, {
        see: (text) => page.getByText(text).first().waitFor(),
        button: (name) => page.getByRole('button', { name, exact: true }),
        link: (name) => page.getByRole('link', { name, exact: true }),
        /** Has the page load its data now, as it does when its tab comes to the front. */
        refresh: () => page.evaluate(`dispatchEvent(new Event('visibilitychange'))`),
        async signIn(token) {
          await page.getByLabel('Token').fill(token);
          await page.keyboard.press('Enter');
        },
        /** Presses a button that asks first, and agrees. */
        async confirm(name, button = page.button(name)) {
          await button.click();
          await page.getByRole('dialog').getByRole('button', { name, exact: true }).click();
        },
      });
    },
    openThread: ({ threadId }) => shared.open(`threads/${encodeURIComponent(threadId)}`),
  };
  beforeAll(async () => {
    shared.browser = await startBrowser();
    shared.stack = await startStack(await configOf(), options);
  });
  afterEach(async () => {
    const tabs = opened.splice(0);
    await Promise.all(tabs.map((tab) => tab.close()));
    expect(tabs.flatMap((tab) => tab.problems)).toEqual([]);
  });
  afterAll(async () => {
    await shared.browser?.stop();
    await shared.stack?.stop();
  });
  return shared;
}
