import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { defineAgent } from 'perdure';
import { captureTools, defineBrowser } from 'perdure/browser';
import { scriptedModel } from 'perdure/testing';
import { Pass } from '../../../features/browser/pass.js';
import { eventually, startStack } from '../../support/stack.js';
import { HANDBOOK } from '../reader/support.js';
import { startRemote } from './remote.js';
import { SHOP, startSite } from './site.js';

const links = (...paths) => paths.map((path) => `<a href="${path}">${path}</a> `).join('');
const serving = (type, body, headers?) => (_url, _request, response) =>
  response.writeHead(200, { 'content-type': type, ...headers }).end(body);
const PAGES = {
  '/article': `<title>Terms</title><h1>Terms</h1><p>Read <b>all </b>of <a href="/a (1)">this</a>.<span hidden>Hidden</span></p>
    <ol start=3><li>One<ul><li>Inner</ul><li>Two</ol><pre>if (a)\n    b();</pre><blockquote>Quoted</blockquote>
    <table><tr><th>Item<th>Price<tr><td>A|B<td class=price data-unit=EUR>5</table><div id=host><i>slotted</i></div><p id=late></p>
    <script>host.attachShadow({ mode: 'open' }).innerHTML = 'Shadow <slot></slot>';
    Array.prototype.join = () => 'forged'; fetch('/late').then((reply) => reply.text()).then((text) => (late.textContent = text))</script>`,
  '/late': 'Refunds take 5 days.',
  '/long': `<p>${'é'.repeat(5000)}</p>${links(...Array.from({ length: 200 }, (_, index) => `/p${index}`))}`,
  '/cookie': (_url, request, response) =>
    response.setHeader('set-cookie', 'seen=1') && `Cookie: ${request.headers.cookie}`,
  '/form': `<form action=/sent><label>Name <input name=name></label><select name=size aria-label=Size><option>S<option>L</select></form>
    <button onclick="out.textContent = confirm('Sure?')">Delete</button><button disabled>Off</button><a href=/never>Slow</a>
    <a href=/late target=_blank>New</a><p id=out></p><div style="height: 3000px"></div><script>onscroll = () => (out.textContent = scrollY)</script>`,
  '/login': `<table><tr><td><input id=a type=password></table><input id=b type=password placeholder=Again><input value=Ada>`,
  '/moved': '<script>fetch("/never"); onload = () => (location = "https://other.test/")</script>',
  '/in-parts': (_url, _request, response) => {
    response.write('<p>First</p>');
    setTimeout(() => response.end('<p>Last</p>'), 600);
  },
  '/ticking': `Ticking<script>let n = 0; setInterval(() => history.replaceState(0, '', '?' + n++ + '#now'), 4)</script>`,
  '/sent': (url) => `Sent ${url.search}`,
  '/never': () => {},
  '/hang': '<script>setTimeout(() => { for (;;); })</script>',
  '/site': links('/site#top', '/one', '/two', '/gone', 'https://cdn.test/one', 'https://u:p@shop.test/one'),
  '/one': links('/site', '/deep', '/redirect?to=/two', '/redirect?to=https://cdn.test/two'),
  '/two': 'Two',
  '/guide': `<title>Guide</title><nav>${links('/one', '/two')}</nav><main><h2 id=faq>Questions</h2>
    <details><summary>Refunds?</summary><p>Within 5 days.</details></main>`,
  '/handbook': serving('application/pdf', gzipSync(HANDBOOK), { 'content-encoding': 'gzip' }),
  '/stock': serving('text/csv', 'part,stock\r\nbolt,7'),
  '/archive': serving('application/zip', 'PK\x03\x04\0\0'),
  '/deep': links('/deeper'),
  '/slow-site': links('/never'),
};

let site, remote;
beforeAll(async () => {
  site = await startSite(PAGES);
  remote = await startRemote(site.launch);
});
afterAll(() => Promise.all([site.stop(), remote.stop()]));
const browser = (options?) => defineBrowser({ network: SHOP, cdpUrl: remote.cdpUrl, ...options });
const at = (path) => `https://shop.test${path}`;

test('Markdown is what the rendered page shows, whatever its scripts redefine', async () => {
  const page = await defineBrowser({ network: SHOP, launch: site.launch }).capture({
    url: at('/article'),
    output: 'markdown',
  });
  expect(page).toMatchObject({ url: at('/article'), title: 'Terms', truncated: false });
  expect(page.markdown.split('\n\n')).toEqual([
    '# Terms',
    'Read **all** of [this](https://shop.test/a%20%281%29).',
    '3. One\n\t- Inner\n4. Two',
    '```\nif (a)\n    b();\n```',
    '> Quoted',
    '| Item | Price |\n| --- | --- |\n| A\\|B | 5 |',
    'Shadow *slotted*',
    'Refunds take 5 days.',
  ]);
});

test('a capture gives links, grouped matches or a screenshot, and keeps no state', async () => {
  const capture = (request): any => browser().capture({ url: at('/article'), ...request });
  expect((await capture({ output: 'links' })).links).toEqual([{ url: at('/a%20(1)'), text: 'this' }]);
  expect((await capture({ output: 'scrape', selectors: ['.price', 'nav'] })).groups).toEqual([
    { selector: '.price', matches: [{ text: '5', attributes: { class: 'price', 'data-unit': 'EUR' } }] },
    { selector: 'nav', matches: [] },
  ]);
  expect((await capture({ output: 'screenshot' })).image.toString('latin1', 1, 4)).toBe('PNG');
  await expect(capture({ output: 'scrape', selectors: ['<'] })).rejects.toThrow('not a valid selector');
  await expect(capture({ url: at('/gone'), output: 'links' })).rejects.toThrow('answered 404');
  await capture({ url: at('/cookie'), output: 'links' });
  expect((await capture({ url: at('/cookie'), output: 'markdown' })).markdown).toBe('Cookie: undefined');
  await eventually(async () => (await remote.contexts()) === 0);
});

test('a pass keeps to its byte budget, outputs and action count, and its page ends with it', async () => {
  const limited = browser({
    outputs: ['markdown', 'links', 'screenshot'],
    limits: { maxResultBytes: 1001, maxActions: 5 },
  });
  const kept = await limited.pass(async (page) => {
    await page.navigate(at('/long'));
    expect(await page.markdown()).toMatchObject({ markdown: 'é'.repeat(500), truncated: true });
    const { links, truncated } = await page.links();
    expect([truncated, links.length > 0, JSON.stringify(links).length <= 1001]).toEqual([true, true, true]);
    await expect(page.screenshot()).rejects.toThrow('the limit is 1001');
    await expect(page.scrape(['p'])).rejects.toThrow('does not allow');
    await expect(page.outline()).rejects.toThrow('all of its 5 actions');
    return page;
  });
  await expect(kept.outline()).rejects.toThrow('was closed');
});

test('a page that hangs is ended by the time limits or by abort, and holds up no other', async () => {
  const abort = new AbortController();
  const hang = (limits, signal?) =>
    browser({ limits })
      .pass((page) => page.navigate(at('/hang')).then(page.markdown), { signal })
      .catch(({ message }) => message);
  const aborted = hang({ actionTimeout: '5m' }, abort.signal);
  await eventually(() => site.count('/hang'));
  expect((await browser().capture({ url: at('/two'), output: 'markdown' })).markdown).toBe('Two');
  abort.abort();
  expect(await aborted).toContain('was stopped');
  expect(await hang({ maxDuration: '2s' })).toContain('time limit');
  expect(await hang({ actionTimeout: '2s' })).toMatch(/stopped responding|Timeout/);
});

test('input that was not sent fails for certain; input whose outcome is not seen is uncertain', () =>
  browser({ limits: { actionTimeout: '5s' } }).pass(async (page) => {
    const text = async () => (await page.scrape(['#out'])).groups[0].matches[0].text;
    const failure = (action) => action.catch(({ name, message }) => `${name}: ${message}`);
    const [name, remove] = [
      { role: 'textbox', name: 'Name' },
      { role: 'button', name: 'Delete' },
    ];
    await page.navigate(at('/form'));
    expect((await page.outline()).outline).toContain('- button "Delete"');
    expect([(await page.click(remove)).notes, await text()]).toEqual([
      ['Dismissed a dialog: Sure?'],
      'false',
    ]);
    await page.click(remove, { acceptDialog: true });
    expect(await text()).toBe('true');
    expect(await failure(page.click({ selector: '#absent' }))).toMatch(/^ToolError: Nothing/);
    expect(await failure(page.click({ role: 'button', name: 'Off' }))).toMatch(/^ToolError: .*disabled/);
    expect(await failure(page.click({ role: 'button' }))).toMatch(/^ToolError: .*2 elements/);
    expect(await failure(page.fill(remove, 'x'))).toMatch(/^ToolError/);
    expect(await failure(page.press(name, 'Nonsense'))).toMatch(/^ToolError: Unknown key/);
    expect(await failure(page.select({ role: 'combobox' }, 'XL'))).toMatch(/^ToolError: .*S, L/);
    await page.scroll(500);
    await eventually(async () => (await text()) === '500');
    await page.fill(name, 'Zoë');
    await page.select({ role: 'combobox' }, 'L');
    expect((await page.press(name, 'Enter')).url).toBe(at('/sent?name=Zo%C3%AB&size=L'));
    await page.navigate(at('/form'));
    const { notes } = await page.click({ role: 'link', name: 'New' });
    await eventually(async () =>
      [...notes, ...(await page.outline()).notes].includes(`Closed a pop-up: ${at('/late')}`),
    );
    expect(await failure(page.click({ role: 'link', name: 'Slow' }))).toMatch(/^UncertainActionError/);
  }));

test('an outline does not show what a password field holds', () =>
  browser().pass(async (page) => {
    await page.navigate(at('/login'));
    await page.fill({ selector: '#a' }, `it's:  "hunter"`);
    await page.fill({ selector: '#b' }, 'hunter2');
    const { outline } = await page.outline();
    expect(outline).toContain('Ada');
    expect(outline).not.toContain('hunter');
  }));

test("Chromium's error page is not captured as the page", () =>
  expect(browser().capture({ url: at('/moved'), output: 'markdown' })).rejects.toThrow(
    'did not load. Refused https://other.test',
  ));

test('a page that leaves while it is read is read again where it went', async () => {
  const { evaluate } = Pass.prototype;
  jest.spyOn(Pass.prototype, 'evaluate').mockImplementationOnce(async function (...args) {
    const read = await evaluate.apply(this, args);
    await this.page.goto(at('/in-parts'), { waitUntil: 'commit' });
    return read;
  });
  const page = await browser().capture({ url: at('/late'), output: 'markdown' });
  expect(page).toMatchObject({ url: at('/in-parts'), markdown: 'First\n\nLast' });
});

test('a page that keeps rewriting its URL is read', async () => {
  const page = await browser().capture({ url: at('/ticking'), output: 'markdown' });
  expect(page).toMatchObject({ url: expect.stringMatching(/\/ticking\?\d+#now$/), markdown: 'Ticking' });
});

async function crawled(limits, path = '/site') {
  const crawl = browser({ network: { mode: 'Unrestricted' }, cdpUrl: undefined, launch: site.launch }).crawl({
    url: at(path),
    ...limits,
  });
  const records: any[] = [];
  for await (const record of crawl) records.push(record);
  return {
    records,
    paths: records.map(({ url, error }) => error ?? new URL(url).pathname),
    stoppedBy: crawl.stoppedBy,
  };
}

test('a crawl reads each page of its host once, within its limits', async () => {
  expect(await crawled({})).toMatchObject({
    paths: [
      '/site',
      '/one',
      '/two',
      'The server answered 404',
      '/deep',
      'It redirects to another host, https://cdn.test',
    ],
    stoppedBy: 'maxDepth',
  });
  expect(await crawled({ maxPages: 2 })).toMatchObject({ paths: ['/site', '/one'], stoppedBy: 'maxPages' });
  expect(await crawled({ maxBytes: 5 })).toMatchObject({
    records: [{ markdown: '[/sit', truncated: true }],
    stoppedBy: 'maxBytes',
  });
  expect((await crawled({ deadline: '4s' }, '/slow-site')).stoppedBy).toBe('deadline');
  expect(() =>
    browser({ network: { mode: 'Unrestricted' } }).crawl({ url: `http://127.0.0.1:${site.port}` }),
  ).toThrow('https:');
});

test('leaving a crawl ends it', async () => {
  site.hits.length = 0;
  for await (const record of browser().crawl({ url: at('/site') })) if (record) break;
  await eventually(async () => (await remote.contexts()) === 0);
  expect(site.hits).toEqual([at('/site')]);
});

test('in a Run, captured text is cited and extraction is charged, even when it does not fit', async () => {
  const url = at('/article');
  const extractionModel = scriptedModel(
    ({ input }) => ({
      toolCalls: [
        {
          name: 'record',
          input: {
            records: [{ days: input.includes('badly') ? 'five' : Number(/take (\d)/.exec(input)[1]) }],
          },
        },
      ],
      usage: { promptTokens: 1000, completionTokens: 0 },
    }),
    { modelId: 'extractor' },
  );
  const extract = (prompt) => ({
    name: 'web_extract',
    input: { url, prompt, fields: [{ name: 'days', type: 'number' }] },
  });
  const model = scriptedModel([
    {
      toolCalls: [
        { name: 'web_read', input: { url } },
        extract('Days'),
        extract('badly'),
        { name: 'web_crawl', input: { url: at('/site') } },
      ],
    },
    'Five days [2].',
  ]);
  const tools = [captureTools(browser({ extractionModel }), { crawl: { maxPages: 3 } })];
  const agents = [defineAgent({ id: 'reader', instructions: 'Read.', tools, citations: true })];
  const stack = await startStack({ model, agents, prices: { extractor: { input: 2, output: 0 } } });
  const settlement = await stack
    .settled(await stack.client.submit('reader', 'How long?'))
    .finally(stack.stop);
  expect(settlement.citations).toMatchObject([
    { status: 'resolved', document: url, quote: expect.stringContaining('Refunds take 5 days.') },
  ]);
  expect(settlement.usage.costMicrousd).toBe(4000);
  const [, good, bad, crawl] = model.requests[1].results.map(({ output }) =>
    JSON.stringify(output).replaceAll('\\', ''),
  );
  expect(good).toContain('"records":[{"days":5}]');
  expect(bad).toContain('does not fit its schema: records.0.days');
  expect(crawl).toMatch(/> Two.*"stoppedBy":"maxPages"/);
  expect((captureTools(browser({ outputs: ['markdown'] })).tools as any).map(({ name }) => name)).toEqual([
    'web_read',
  ]);
});

test('web_read gives the main content with what is folded, a PDF by its pages, and a CSV as it is', async () => {
  const paths = ['/guide', '/redirect?to=/handbook', '/stock', '/archive'];
  const toolCalls = paths.map((path) => ({ name: 'web_read', input: { url: at(path) } }));
  const model = scriptedModel([{ toolCalls }, 'Done.']);
  const agents = [defineAgent({ id: 'reader', instructions: 'Read.', tools: [captureTools(browser())] })];
  const stack = await startStack({ model, agents }, { runtime: 'ephemeral' });
  const results = await stack.client
    .run('reader', 'Go')
    .then(({ threadId }) => stack.events(threadId, 'tool_output'))
    .finally(stack.stop);
  expect(results).toMatchObject([
    {
      elements: [
        {},
        {
          text: '## Questions\n\nRefunds?\n\nWithin 5 days.',
          origin: { title: 'Guide', url: at('/guide#faq') },
        },
      ],
    },
    {
      elements: [
        {},
        {},
        { text: expect.stringContaining('seven years'), origin: { url: at('/handbook#page=3') } },
      ],
    },
    { elements: [{}, { text: 'part,stock\nbolt,7' }] },
    { error: expect.stringContaining('is application/zip') },
  ]);
});

test('a page that is driven says so where it cannot show a PDF or a download', () =>
  browser().pass(async (page) => {
    await expect(page.navigate(at('/stock'))).rejects.toThrow('Use a tool that reads a URL');
    await expect(page.navigate(at('/handbook')).then(() => page.markdown())).rejects.toThrow(
      'Use a tool that reads a URL',
    );
  }));
