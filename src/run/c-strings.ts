/** Arguments and variables as `execve` takes them. */

import { readFileSync } from "node:fs";
import { orElse } from "../util/errors.js";

const NOT_UTF8 = "\ufffd";

function ownStrings(): Buffer[] {
  const read = (name: string) => orElse("", () => readFileSync(`/proc/self/${name}`, "latin1"));
  return ["cmdline", "environ"]
    .flatMap((name) => read(name).split("\0"))
    .map((entry) => Buffer.from(`${entry}\0`, "latin1"));
}

/** Node.js has replaced any bytes that are not UTF-8, as in a Latin-1 file name. Those are fetched again, in order. */
export function cStrings(texts: string[]): Buffer[] {
  const originals = texts.some((text) => text.includes(NOT_UTF8)) ? ownStrings() : [];
  return texts.map((text) => {
    const at = text.includes(NOT_UTF8) ? originals.findIndex((bytes) => bytes.toString() === `${text}\0`) : -1;
    return (at >= 0 && originals.splice(at, 1)[0]) || Buffer.from(`${text}\0`);
  });
}

export function variableEntries(env: NodeJS.ProcessEnv): string[] {
  return Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
}
