/** What packages say that they need (`Requires-Dist`), and the commands that install it. */
import { satisfies, valid, validRange } from "@renovatebot/pep440";
import { tryReadText } from "../../host/files.js";
import {
  type Distribution,
  installed,
  metadataValues,
  normaliseName,
  type PythonEnvironment,
} from "../../host/python-environment.js";
import { shellQuote } from "../../util/shell.js";

export interface Requirement {
  name: string;
  /** "==3.2.0", or empty for any version. */
  range: string;
}

const REQUIREMENT = /^([\w.-]+)\s*(?:\[[^\]]*\])?\s*\(?([^;()@]*)\)?\s*(?:;(.*))?$/;
const COMPARISON = /(\w+)\s*(==|!=|<=|>=|<|>|~=|not in|in)\s*(?:"([^"]*)"|'([^']*)')/g;
const SYSTEMS: Record<string, string> = { linux: "Linux", darwin: "Darwin", win32: "Windows" };
const MAX_REQUIREMENT_LENGTH = 1000;

/** A version or range that cannot be read counts as met, since it proves no problem. */
export function isMet(version: string, range: string): boolean {
  return !range || !valid(version) || !validRange(range) || satisfies(version, range, { prereleases: true });
}

function compares(python: PythonEnvironment, variable: string, operator: string, wanted: string): boolean {
  if (variable === "python_full_version") return isMet(python.version, operator + wanted);
  if (variable === "python_version") return isMet(python.version.split(".", 2).join("."), operator + wanted);
  const known: Record<string, string | undefined> = {
    platform_machine: python.processor,
    platform_system: SYSTEMS[python.platform],
    sys_platform: python.platform,
  };
  const value = known[variable];
  if (value === undefined) return false;
  if (operator.endsWith("in")) return wanted.includes(value) === (operator === "in");
  return (value === wanted) === (operator === "==");
}

/** Whether an environment marker is known to hold. Those of extras are not. */
export function markerHolds(python: PythonEnvironment, marker: string): boolean {
  const flat = (text: string) =>
    text.split(/\bor\b/).some((terms) => terms.split(/\band\b/).every((term) => term.trim() === "true"));
  let text = marker.replace(COMPARISON, (_, variable, operator, double, single) => {
    return ` ${compares(python, variable, operator, double ?? single)} `;
  });
  const group = /\(([^()]*)\)/;
  while (group.test(text)) text = text.replace(group, (_, inner) => ` ${flat(inner)} `);
  return flat(text);
}

/** Those that apply in this environment. */
export function requirementsOf(python: PythonEnvironment, distribution: Distribution): Requirement[] {
  return metadataValues(distribution, "Requires-Dist").flatMap((line) => {
    const [, name, range = "", marker] = (line.length < MAX_REQUIREMENT_LENGTH && REQUIREMENT.exec(line)) || [];
    if (!name || (marker && !markerHolds(python, marker))) return [];
    return [{ name: normaliseName(name), range: range.replaceAll(" ", "") }];
  });
}

/** A pip command for this environment. One that uv made has no pip. */
export function pip(python: PythonEnvironment, action: "install" | "uninstall", ...words: string[]): string {
  const byUv = () => python.distributions.some(({ info }) => tryReadText(info, "INSTALLER")?.trim() === "uv");
  const start =
    !installed(python, "pip") && byUv()
      ? ["uv", "pip", action, "--python", python.executable]
      : [python.executable, "-m", "pip", action, ...(action === "uninstall" ? ["-y"] : [])];
  return [...start, ...words].map(shellQuote).join(" ");
}

/** Uninstalling either of two packages that share files deletes the other's, so all go before one comes back. */
export function reinstall(python: PythonEnvironment, remove: Distribution[], ...words: string[]): string[] {
  return [pip(python, "uninstall", ...new Set(remove.map(({ name }) => name))), pip(python, "install", ...words)];
}

export function pinned(distribution: Distribution): string {
  return `${distribution.name}==${distribution.version}`;
}
