export { type ExplainOptions, explain } from "./explain/explain.js";
export { InputError } from "./model/errors.js";
export type { Manifest } from "./model/manifest.js";
export type { Category, Finding, Report } from "./model/report.js";
export { renderTerminal } from "./render/terminal.js";
export { openScene, type Scene } from "./scene/open.js";
