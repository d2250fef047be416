// The suite starts a client for each scenario. This one hands its scenario to the test, which has Perdure loaded.
const [driver, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = '{}' } = process.env;
const body = JSON.stringify({ url, scenario, context: JSON.parse(context) });
const response = await fetch(driver, { method: 'POST', body });
console.log(await response.text());
process.exitCode = response.ok ? 0 : 1;
