/** The command behind what the user named: a scene, a bundle, a crash script or the command itself. */
import { existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { sourcesOf, withResponseFiles } from "../compilers/reproducer/command.js";
import { takesObjects } from "../compilers/reproducer/link.js";
import { type Invocation, readScript } from "../compilers/reproducer/reproducer.js";
import { findProgram } from "../host/files.js";
import { sceneFolderOf } from "../scene/bundle.js";
import { findScene, isScene } from "../scene/find.js";
import { filesWithRole, openScene, type Scene } from "../scene/open.js";
import { isOwnScene } from "../scene/trust.js";
import { InputError } from "../util/errors.js";
import { baseName } from "../util/paths.js";
import { shellQuote } from "../util/shell.js";

export type ReduceInput = { path: string } | { command: string[]; cwd?: string };

export async function invocationOf(input: ReduceInput, trust: boolean): Promise<Invocation> {
  const invocation =
    "path" in input ? await recorded(input.path, trust) : given(input.command, resolve(input.cwd ?? "."));
  const [program = "", ...args] = invocation.command;
  const sources = sourcesOf(invocation.command);
  if (sources.length === 0 && !takesObjects(invocation.command)) {
    throw new InputError(
      "the command names no source file; to reduce a crash in a build, record it with `faultscene run` and give the scene",
    );
  }
  const missing = sources.find((source) => !existsSync(resolve(invocation.cwd, source)));
  if (missing) throw new InputError(`${missing} does not exist`);
  return { ...invocation, command: [located(program, invocation.cwd), ...args] };
}

function given(command: string[], cwd: string): Invocation {
  return { command: withResponseFiles(command, cwd), cwd };
}

/** The program under a name that works from any folder. One from another machine is looked for on the PATH. */
function located(program: string, cwd: string): string {
  if (program.includes("/") && existsSync(resolve(cwd, program))) return resolve(cwd, program);
  if (findProgram(baseName(program), process.env)) return baseName(program);
  throw new InputError(`${program} is not on this machine; put that compiler on the PATH as ${baseName(program)}`);
}

async function recorded(path: string, trust: boolean): Promise<Invocation> {
  if (!existsSync(path)) throw new InputError(`${path} does not exist`);
  const folder = await sceneFolderOf(path, "code");
  const isFolder = statSync(folder).isDirectory();
  if (!isFolder && !path.endsWith(".sh")) {
    throw new InputError(
      `${path} is not a scene or a crash script; to reduce a source, give its command after \`--\`, or use --test`,
    );
  }
  const scene = isFolder ? findScene(folder) : enclosingScene(path);
  const invocation = readScript(scene && isFolder ? scriptOf(scene) : path);
  if (scene && !trust && !isOwnScene(scene)) {
    throw new InputError(
      `${path} was not recorded by you on this machine. Reducing it runs this command many times:\n\n` +
        `  ${invocation.command.map(shellQuote).join(" ")}\n\nIf you trust it, add --trust`,
    );
  }
  return invocation;
}

function enclosingScene(script: string): Scene | undefined {
  const folder = dirname(resolve(script));
  const found = [folder, dirname(folder)].find(isScene);
  return found === undefined ? undefined : openScene(found);
}

function scriptOf(scene: Scene): string {
  const [script] = filesWithRole(scene, "reproducer").filter(({ path }) => path.endsWith(".sh"));
  if (script) return script.location;
  throw new InputError([`${scene.folder} holds no compiler reproducer.`, ...scene.notes].join(" "));
}
