/** The styles of the report's own figures. */
export const REPORT_STYLES = `
.callout { display: flex; align-items: baseline; gap: 14px; margin-bottom: 10px; padding: 10px 16px; font-size: 16px;
  border-left: 4px solid var(--warn); border-radius: 4px 8px 8px 4px; background: var(--warn-wash); }
.callout b { flex: none; color: var(--warn); font-size: 12px; letter-spacing: .07em; text-transform: uppercase; }
.callout:is(.suspect, .further) { border-color: var(--line); background: var(--card); font-size: 15px; }
.callout:is(.suspect, .further) b { color: var(--soft); }
.key-lines { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: 2px 0; margin-bottom: 12px; }
.key-lines p { grid-column: 1 / -1; display: grid; grid-template-columns: subgrid; gap: 0 16px; align-items: baseline;
  padding: 4px 16px; background: var(--card); box-shadow: inset 4px 0 var(--data); }
.key-lines .failing { box-shadow: inset 4px 0 var(--bad); font-weight: 700; }
.key-lines .soft { font-weight: 400; }
.key-lines code { padding: 0; background: none; }
.answer { display: flex; flex-wrap: wrap; align-items: start; gap: 16px 50px; margin-top: 16px; font-size: 14px; }
.answer > * { flex: 1 1 400px; min-width: 0; }
.answer h2 { margin: 2px 0 6px; }
.finding .cards { margin-top: 14px; }

.listing { overflow: hidden; border-radius: 8px; background: var(--well); }
.listing figcaption { padding: 6px 12px; border-bottom: 1px solid var(--line); color: var(--soft); font: 12px var(--mono); }
.listing .scroll { padding: 6px 0; outline-offset: -2px; }
.line { display: flex; font: 12.5px/1.6 var(--mono); }
.line span { flex: none; min-width: 46px; padding: 0 12px 0 6px; color: var(--soft); text-align: right; user-select: none; }
.line pre { min-width: 0; padding: 0 10px 0 6ch; text-indent: -6ch; font: inherit; }
.line.failing { background: var(--bad-wash); box-shadow: inset 3px 0 var(--bad); font-weight: 700; }
.line.failing span { color: var(--bad); }
.line.calling { background: var(--data-wash); box-shadow: inset 3px 0 var(--data); }
.frames .scroll { max-height: 190px; }
.frames ol { margin: 0; padding: 0; list-style: none; font: 12.5px/1.5 var(--mono); }
.frames li { display: flex; justify-content: space-between; gap: 0 16px; flex-wrap: wrap; margin: 0; padding: 1px 10px; }
.frames b { font-weight: 400; }
.frames span, .frames .library { color: var(--soft); }
.frames .focus { box-shadow: inset 2px 0 var(--data); }
.frames .focus b { font-weight: 700; }

.space { display: grid; margin-bottom: 8px; }
.region, .gap { grid-row: 2; }
.region { position: relative; display: grid; align-content: center; padding: 8px 10px; font-size: 12.5px;
  border: 1px solid var(--line); border-radius: 7px; background: var(--well); }
.region b { font: 700 13.5px/1.5 var(--mono); }
.region code { color: var(--soft); font-size: 11px; }
.region.origin { border-color: var(--data); background: var(--data-wash); }
.region.open { border-right-style: dashed; }
.region.fault { border: 1px dashed var(--bad); background: var(--bad-wash); color: var(--bad); }
.gap { align-self: center; margin-bottom: 18px; border-bottom: 2px dotted var(--soft); color: var(--soft);
  font-size: 11.5px; text-align: center; }
.pin { position: absolute; top: -6px; height: 14px; width: 4px; border-radius: 2px; background: var(--bad); }
.leap { grid-row: 1; position: relative; height: 22px; margin: 12px 50px 7px; text-align: center; color: var(--bad);
  border: 2px solid; border-bottom: 0; border-radius: 12px 12px 0 0; font-size: 13.5px; font-weight: 700; }
.leap span { position: relative; top: -12px; padding: 0 10px; background: var(--card); white-space: nowrap; }
.leap::after { content: ""; position: absolute; bottom: -6px; border: 6px solid transparent; border-top: 9px solid; border-bottom: 0; }
.leap.up::after { right: -7px; }
.leap.down::after { left: -7px; }
.leap.within { height: auto; margin: 0 0 8px; border: 0; text-align: left; }
.leap.within span { top: 0; padding: 0; white-space: normal; }
.leap.within::after { content: none; }

.chain { margin: 0; padding: 0; list-style: none; font-size: 14px; }
.chain li { position: relative; display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline;
  gap: 0 16px; margin: 0 0 0 5px; padding: 0 0 12px 20px; }
.chain li:not(:last-child)::after { content: ""; position: absolute; left: -1px; top: 16px; bottom: -6px; width: 2px; background: var(--line); }
.chain li::before { content: ""; position: absolute; left: -5px; top: 6px; width: 10px; height: 10px; border-radius: 50%; background: var(--soft); }
.chain li > span { flex: 1 1 200px; }
.chain b { font: 700 12.5px var(--mono); }
.chain li:first-child::before { background: var(--warn); }
.chain li:first-child b { color: var(--warn); }
.chain li:last-child::before { background: var(--bad); }
.chain li:last-child b { color: var(--bad); }

.cells { display: grid; grid-template-columns: repeat(32, 1fr); gap: 2px; max-width: 560px; margin-top: 6px; }
.cells i { aspect-ratio: 1; border-radius: 2px; background: color-mix(in srgb, var(--data) 22%, transparent); }
.cells.lanes { grid-template-columns: repeat(16, 1fr); }
.cells.lanes i { aspect-ratio: auto; border-radius: 4px; font: 11px/22px var(--mono); text-align: center; }
.cells i.idle { background: none; box-shadow: inset 0 0 0 1px var(--line); color: var(--soft); }
.cells i.hit { background: var(--bad); color: var(--card); font-weight: 700; }

.tensors { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(290px, 100%), 1fr)); gap: 12px; }
.tensor { padding: 12px 14px; border: 1px solid var(--line); border-radius: 8px; font-size: 13.5px; }
.tensor.involved { border-color: var(--bad); }
.tensor h3 { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 0 12px; font-size: 15px; }
.tensor .shape { font-weight: 400; }
.tensor .bad { margin-top: 2px; font-weight: 700; }
.histogram { margin: 10px 0 4px; }
.histogram svg { display: block; width: 100%; height: 52px; border-bottom: 1px solid var(--soft); fill: var(--data); }
.histogram figcaption { display: flex; justify-content: space-between; color: var(--soft); font: 11px/1.7 var(--mono); }

.quote { padding: 4px 12px 6px; border-left: 3px solid var(--line); background: var(--well); font-size: 14px; }
.quote + .quote { margin-top: 4px; }
.quote .soft { font-size: 11.5px; }

.ranks { margin: 0; padding: 0; list-style: none; font-size: 13.5px; }
.ranks li { display: grid; grid-template-columns: minmax(90px, 22%) 64px 1fr 70px; align-items: center; gap: 0 14px;
  margin: 0; padding: 5px 0; --state: var(--soft); }
.ranks .faulted, .ranks .absent { --state: var(--bad); }
.ranks .waiting { --state: var(--warn); }
.ranks .state { color: var(--state); font-weight: 700; }
.ranks .said { grid-column: 3 / -1; }
.track { position: relative; height: 2px; margin: 0 6px; background: var(--line); }
.track i { position: absolute; top: -5px; width: 12px; height: 12px; margin-left: -6px; border-radius: 50%; background: var(--state); }

.nodes { display: inline-flex; flex-wrap: wrap; gap: 4px; font-size: 13.5px; }
.nodes b { padding: 2px 10px; border: 1px solid var(--warn); border-radius: 6px; background: var(--warn-wash); }
.nodes .end { border-color: var(--bad); background: var(--bad-wash); color: var(--bad); }
.waits { display: grid; grid-template-columns: fit-content(30%) 1fr fit-content(30%); gap: 8px 10px; padding: 0; }
.waits li { display: contents; }
.trail { display: grid; margin: 0; padding: 0; list-style: none; font-size: 14px; overflow-wrap: anywhere; }
.trail .step { position: relative; margin: 4px 0 0 18px; padding: 10px 0 12px 18px; border-left: 2px solid var(--soft); min-width: 0; }
.trail .step::before { content: ""; position: absolute; left: -7px; top: -9px; border: 6px solid transparent;
  border-bottom: 9px solid var(--soft); }
.trail .flawed { border-color: var(--bad); }
.trail .flawed::before { border-bottom-color: var(--bad); }
.trail p { margin: 0 0 3px; }
.trail .soft { margin-right: 10px; }
.waits .nodes { align-self: end; }
.waits .nodes:first-child { justify-content: end; }
.arrow { position: relative; align-self: end; margin-bottom: 11px; border-bottom: 2px solid; color: var(--soft);
  font-size: 12.5px; text-align: center; }
.arrow.doubtful { border-bottom-style: dashed; }
.arrow::after { content: ""; position: absolute; right: -4px; bottom: -7px; border: 6px solid transparent;
  border-left: 9px solid; border-right: 0; }

.memory { display: grid; grid-template-columns: fit-content(40%) auto 1fr; align-items: center; gap: 6px 14px; margin: 0;
  padding: 0; font-size: 13.5px; }
.memory li { display: contents; --part: var(--soft); }
.memory b { text-align: right; white-space: nowrap; }
.memory .held { --part: var(--data); }
.memory .cached { --part: var(--warn); }
.memory .free { --part: var(--good); }
.memory .blamed, .memory .request { --part: var(--bad); }
.share { position: relative; height: 14px; overflow: hidden; border-radius: 3px; background: var(--well); }
.share i { position: absolute; min-width: 2px; height: 100%; background: var(--part); }

.stuck + .stuck { margin-top: 18px; padding-top: 14px; border-top: 1px solid var(--line); }
.stuck h3 { font-size: 14px; }
.warps { display: flex; flex-wrap: wrap; align-items: center; gap: 3px; margin: 6px 0 12px; }
.warps i { width: 26px; border: 1px solid var(--warn); border-radius: 4px; background: var(--warn-wash);
  font: 11px/22px var(--mono); text-align: center; }
.warps .hit { border-color: var(--bad); background: var(--bad-wash); color: var(--bad); font-weight: 700; }
.warps .idle { border: 1px dashed var(--soft); background: none; color: var(--soft); }
.warps .soft { margin-left: 8px; font-size: 12.5px; }
.barriers, .barriers ul { margin: 0; padding: 0; list-style: none; font-size: 13.5px; }
.barrier { display: grid; grid-template-columns: 1fr 80px 1fr; align-items: center; gap: 0 12px; margin: 0 0 10px;
  --part: var(--warn); }
.barrier.blamed { --part: var(--bad); }
.barrier > * { min-width: 0; }
.barrier .arrow { align-self: center; margin-bottom: 18px; }
.barrier li { margin: 0; }
.barrier code { display: block; margin-top: 2px; overflow-wrap: anywhere; }
.waiters, .barrier .gate { padding: 8px 12px; border: 1px solid var(--part); border-radius: 8px; }
.barriers .waiters { padding: 8px 12px; border-color: var(--line); }
.gate { display: grid; gap: 4px; }
.gate .share { height: 8px; }
.gate .state { color: var(--part); font-weight: 700; }

@media (max-width: 640px) {
  .barrier { grid-template-columns: 1fr; margin-bottom: 18px; }
  .barrier .arrow { margin: 0 0 0 24px; padding: 4px 10px; border: 0; border-left: 2px solid; text-align: left; }
  .barrier .arrow::after { content: none; }
  .memory { grid-template-columns: 1fr auto; row-gap: 2px; }
  .share { grid-column: 1 / -1; margin-bottom: 6px; }
  .callout, .key-lines, .key-lines p { display: block; }
  .callout b, .key-lines .soft { display: block; }
  .space { display: flex; flex-direction: column; }
  .scroll:has(.space), .listing .scroll { max-height: none; }
  .gap { align-self: start; margin: 0 0 0 24px; padding: 4px 10px; border: 0; border-left: 2px dotted var(--soft); }
  .leap { height: auto; margin: 0 0 12px; border: 0; text-align: left; }
  .leap span { top: 0; padding: 0; white-space: normal; }
  .leap::after { content: none; }
  .ranks li { grid-template-columns: 1fr 64px 1fr 60px; }
  .ranks .said { grid-column: 1 / -1; }
}
`;
