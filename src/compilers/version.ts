/** Asks a compiler for its version, and finds the tools of the same build. */
import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { findProgram } from "../host/files.js";
import { orElse } from "../util/errors.js";
import { TRITON_REPLAY } from "./reproducer/reproducer.js";
import type { Workspace } from "./workspace.js";

const VERSION_SECONDS = 60;

export async function versionOf(command: string[], workspace: Workspace): Promise<string | undefined> {
  const ask = command.includes(TRITON_REPLAY) ? ["-c", "import triton; print(triton.__version__)"] : ["--version"];
  const { lines } = await workspace.run([command[0] ?? "", ...ask], [], { seconds: VERSION_SECONDS });
  return lines
    .find((line) => /\d\.\d+\.\d/.test(line))
    ?.replace(/^Cuda compilation tools.* V/, "")
    .trim();
}

/** A tool in the program's own folder. One from elsewhere may be of another release, and read other bitcode. */
export function siblingOf(program: string, tool: string): string | undefined {
  const folder = orElse(undefined, () => dirname(realpathSync(program)));
  return folder && findProgram(tool, {}, [folder]);
}
