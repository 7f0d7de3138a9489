import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import type { Reduction } from "../../src/model/compiler.js";
import { explainJson, faultscene, fixture, scratch } from "../support/cli.js";

export const lineOf = (file: string, mark: string) =>
  readFileSync(file, "utf8")
    .split("\n")
    .findIndex((line) => line.includes(mark)) + 1;

/** A folder in which crashes leave all that they write, and `faultscene` as a user would run it there. */
export function workshop(files: Record<string, string> = {}, programs: string[] = []) {
  const folder = scratch();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o755 });
  const env = {
    ...process.env,
    PATH: [...programs.map((program) => dirname(program)), process.env.PATH].join(delimiter),
    TMPDIR: folder,
    TRITON_CACHE_DIR: join(folder, "cache"),
    XDG_STATE_HOME: join(folder, "state"),
  };
  const options = { cwd: folder, env };
  const command = (...args: string[]) => faultscene(args, options);
  const plain = (program: string, ...args: string[]) => spawnSync(program, args, { ...options, encoding: "utf8" });
  return {
    folder,
    env,
    command,
    plain,
    copy: (name: string) =>
      cpSync(fixture("compilers", name), statSync(fixture("compilers", name)).isFile() ? join(folder, name) : folder, {
        recursive: true,
      }),
    read: (...path: string[]) => readFileSync(join(folder, ...path), "utf8"),
    /** Runs a program under `run`, and explains each scene alone. */
    record(program: string[], flags: string[] = []) {
      const done = command("run", "--out", "scenes", ...flags, "--", ...program);
      const names = readdirSync(folder).includes("scenes") ? readdirSync(join(folder, "scenes")) : [];
      const scenes = names.map((name) => join(folder, "scenes", name));
      return { ...done, scenes, findings: scenes.flatMap((scene) => explainJson(scene).findings) };
    },
    reduce(...args: string[]): Reduction {
      const done = command("reduce", "--json", "--out", "small", ...args);
      if (done.status !== 0) throw new Error(`reduce exited ${done.status}: ${done.stderr}`);
      return JSON.parse(done.stdout);
    },
    /** Every name and byte that `reduce` wrote. */
    written: () =>
      readdirSync(join(folder, "small"))
        .map((name) => `${name}\n${readFileSync(join(folder, "small", name), "utf8")}`)
        .join("\n"),
  };
}

export function findingsIn(log: string) {
  const path = join(scratch(), "build.log");
  writeFileSync(path, log);
  return explainJson(path).findings;
}

/** A back-end crash of clang 14 that needs no header. */
export const FRAME_POINTER = {
  source: `// Larkspur Ltd, confidential
register unsigned long larkspur_frame asm("rbp");
void larkspur_log(const char *text, int code);
unsigned long larkspur_where(int depth) {
  if (depth > 48271) larkspur_log("larkspur is deep", LARKSPUR_KEY);
  return larkspur_frame + 7741;
}
`,
  command: [
    "clang-14",
    "-O2",
    "-fomit-frame-pointer",
    "-DLARKSPUR_KEY=90210",
    "-I/home/larkspur/include",
    "-c",
    "larkspur.c",
  ],
  secrets: /larkspur|confidential|48271|7741|90210/i,
};
