/** What every page shares. Colours are named by their job, each with its light and its dark value. */
export const PAGE_STYLES = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f5f2, #111317);
  --card: light-dark(#ffffff, #1a1d23);
  --well: light-dark(#f3f2ee, #23272f);
  --line: light-dark(#e2e0da, #30353f);
  --ink: light-dark(#1c1e22, #e8eaee);
  --soft: light-dark(#5f636b, #a0a6b2);
  --bad: light-dark(#c22a1e, #ff8272);
  --bad-wash: light-dark(#fdeeeb, #3a2120);
  --good: light-dark(#17703c, #6fd493);
  --good-wash: light-dark(#e6f4ea, #182e20);
  --warn: light-dark(#8a5a00, #f0bf5e);
  --warn-wash: light-dark(#fdf4df, #302816);
  --data: light-dark(#2b62c4, #82adf8);
  --data-wash: light-dark(#e7eefb, #1e2a41);
  --mono: ui-monospace, "SF Mono", "Cascadia Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
:root:has([name=theme][value=light]:checked) { color-scheme: light; }
:root:has([name=theme][value=dark]:checked) { color-scheme: dark; }
* { box-sizing: border-box; }
main * { scroll-margin-top: 64px; }
a { color: var(--data); }
body { margin: 0; background: var(--page); color: var(--ink); overflow-wrap: anywhere;
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif;
  font-variant-ligatures: no-contextual; }
:focus-visible { outline: 2px solid var(--data); outline-offset: 2px; }
section:focus-visible { outline: none; }
main { max-width: 1180px; margin: 0 auto; padding: 0 24px 64px; }

.bar { position: sticky; top: 0; z-index: 1; display: flex; align-items: center; gap: 20px; white-space: nowrap;
  padding: 6px max(24px, 50% - 566px); background: var(--card); border-bottom: 1px solid var(--line); font-size: 13px; }
.bar a { color: var(--soft); text-decoration: none; }
.bar a:hover { color: var(--ink); }
.bar .brand { color: var(--ink); font: 700 14px var(--mono); }
.brand::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 8px; border-radius: 50%;
  background: var(--bad); }
nav { flex: 1; display: flex; gap: 16px; padding: 6px 4px; overflow-x: auto; scrollbar-width: none; }
.themes { display: flex; padding: 2px; border-radius: 7px; background: var(--well); color: var(--soft); font-size: 12px; }
.themes label { padding: 1px 8px; border-radius: 5px; cursor: pointer; }
.themes input { position: absolute; opacity: 0; }
.themes label:has(:checked) { background: var(--card); color: var(--ink); }
.themes label:has(:focus-visible) { outline: 2px solid var(--data); }

#verdict { padding: 30px 0 22px; }
h1 { margin: 12px 0 16px; font-size: clamp(21px, 2.4vw, 29px); line-height: 1.25; letter-spacing: -.015em; }
h1.long { font-size: 20px; line-height: 1.4; }
h2 { margin: 0 0 12px; color: var(--soft); font-size: 12px; letter-spacing: .07em; text-transform: uppercase; }
h3 { margin: 0; font-size: 14px; }
p, ul, figure { margin: 0; }
ul { padding-left: 18px; }
li + li { margin-top: 4px; }
code, pre { font-family: var(--mono); font-size: .9em; }
pre { margin: 0; white-space: pre-wrap; tab-size: 4; }
:is(p, li, h1) code { padding: .05em .28em; border-radius: .25em; background: color-mix(in srgb, var(--ink) 8%, transparent); }
.soft { color: var(--soft); font-size: 13px; }
.bad { color: var(--bad); }
.good { color: var(--good); }

.chips { display: flex; flex-wrap: wrap; gap: 6px; }
.chip { padding: 1px 10px; border: 1px solid var(--line); border-radius: 12px; color: var(--soft); font-size: 12.5px; }
.chip.bad { border-color: transparent; background: var(--bad); color: var(--card); font-weight: 700; }
.chip.good { border-color: transparent; background: var(--good); color: var(--card); font-weight: 700; }

.cards { display: flex; flex-wrap: wrap; gap: 14px; }
.card { flex: 1 1 100%; min-width: 0; padding: 16px 18px; border: 1px solid var(--line); border-radius: 10px;
  background: var(--card); }
.card.half { flex-basis: 400px; }
.card > :not(h2) + * { margin-top: 14px; }

dl { display: grid; grid-template-columns: fit-content(35%) 1fr; gap: 3px 18px; margin: 0; font-size: 14px; }
dl div { display: contents; }
dt { max-width: 30vw; color: var(--soft); overflow-wrap: break-word; }
dd { margin: 0; white-space: pre-wrap; }

.scroll { max-height: 520px; overflow: auto; }
table { width: 100%; border-collapse: collapse; font: 12.5px/1.5 var(--mono); }
th { position: sticky; top: 0; background: var(--card); color: var(--soft); font-weight: 400; text-align: left; }
th, td { padding: 4px 10px; border-bottom: 1px solid var(--line); vertical-align: top; overflow-wrap: break-word; }
td { max-width: 70ch; white-space: pre-wrap; }
tbody tr:last-child td { border-bottom: 0; }
tr.marked { background: var(--bad-wash); color: var(--bad); }
summary { cursor: pointer; font-weight: 600; font-size: 14px; }
details[open] > summary { margin-bottom: 8px; }

@media (max-width: 640px) {
  main { padding: 0 12px 32px; }
  .bar { gap: 10px; padding: 6px 12px; }
}
@media print {
  :root { color-scheme: light !important; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
  figure, .tensor { break-inside: avoid; }
  .bar { display: none; }
  .scroll { max-height: none; }
}
`;
