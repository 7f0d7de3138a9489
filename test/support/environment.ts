/** Runs once, before any test. It spares the thousands of programs that the tests start a cost that proves nothing. */
import { spawnSync } from "node:child_process";
import { delimiter, dirname } from "node:path";
import { NATIVE_PARTS, nativePart } from "../../src/host/native.js";
import { CACHE } from "./cache.js";

export default function setup(): void {
  // Node.js parses these at every start, and no test leaves the machine.
  delete process.env.NODE_EXTRA_CA_CERTS;
  // A version manager's `python3` is a script that takes longer than Python itself.
  const python = spawnSync("python3", ["-c", "import sys; print(sys.executable, end='')"], { encoding: "utf8" });
  const folders = process.env.PATH?.split(delimiter) ?? [];
  if (python.status === 0 && !folders.includes(dirname(python.stdout))) {
    process.env.PATH = [dirname(python.stdout), ...folders].join(delimiter);
  }
  // The probe is compiled into the cache, and so only once, whatever home a test gives the command.
  process.env.XDG_CACHE_HOME = CACHE;
  for (const part of NATIVE_PARTS) nativePart(part);
}
