export const PAGE_STYLE = `
:root { color-scheme: light dark; --page: #f7f7f5; --card: #fff; --text: #1c1c1a; --soft: #5f5f5a; --line: #ddddd8;
  --good: #17683a; --bad: #b3261e; --warn: #845400; --mark: #fdecea; --input: #eaf1fb; }
@media (prefers-color-scheme: dark) {
  :root { --page: #161615; --card: #20201f; --text: #ececea; --soft: #a5a5a0; --line: #3a3a38;
    --good: #6fd398; --bad: #ff8f87; --warn: #f0bc5e; --mark: #42211f; --input: #1e2c3f; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 1.5rem 1rem 4rem; max-width: 84rem; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.5rem; }
p { margin: 0.25rem 0; }
header { margin-bottom: 1.25rem; }
summary { cursor: pointer; }
.soft { color: var(--soft); font-size: 0.875rem; }
.thread { margin: 0.5rem 0; border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.thread > summary, div.thread { padding: 0.6rem 1rem; }
.status { margin-right: 0.5rem; font-weight: 600; color: var(--warn); }
.status.same { color: var(--good); }
.status.different, .status.error { color: var(--bad); }
.problem { display: block; white-space: pre-wrap; }
table { width: 100%; border-collapse: collapse; table-layout: fixed; }
th { position: sticky; top: 0; background: var(--card); text-align: left; }
th, td { padding: 0.5rem 1rem; border-top: 1px solid var(--line); vertical-align: top; }
th + th, td + td { border-left: 1px solid var(--line); }
.entry { margin: 0.4rem 0; white-space: pre-wrap; }
.input { padding: 0.4rem 0.6rem; border-radius: 6px; background: var(--input); }
.call { padding: 0.3rem 0.6rem; border: 1px solid var(--line); border-radius: 6px; white-space: normal; }
.call, pre { font: 13px/1.5 ui-monospace, monospace; }
pre { margin: 0.3rem 0 0; white-space: pre-wrap; }
.marked { border: 1px solid var(--bad); }
mark { background: var(--mark); color: var(--bad); font-weight: 700; }
p.marked { background: var(--mark); padding: 0.4rem 0.6rem; border-radius: 6px; }
@media (max-width: 40rem) { th, td { padding: 0.4rem; } }
`;
