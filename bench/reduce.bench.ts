/**
 * `reduce` beside cvise, on the crashes of test/fixtures/compilers. Both start from the reproducer that clang writes,
 * or from GCC's preprocessed source.
 * FAULTSCENE_BENCH_CRASHES names some of them, with commas. cvise is stopped after FAULTSCENE_BENCH_CVISE_SECONDS
 * (240; 0 leaves it out). Both get FAULTSCENE_BENCH_JOBS (1).
 */
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { findProgram } from "../src/host/files.js";
import { tokenize } from "../src/reduce/c/lexer.js";
import { FAULTSCENE, type Measurement, measure } from "./measure.js";
import { scratch } from "./scratch.js";

const JOBS = process.env.FAULTSCENE_BENCH_JOBS ?? "1";
const CVISE_SECONDS = Number(process.env.FAULTSCENE_BENCH_CVISE_SECONDS ?? 240);

/** What cvise's script looks for in the compiler's output. */
const CRASHES: Record<string, string[]> = {
  "nvptx-acquire-load": ["Cannot select: .* = AtomicLoad<"],
  "hip-int128-divide": ["unsupported libcall legalization", "TargetLowering11makeLibCall"],
  "sema-lambda-pack": ["TemplateArgument15isPackExpansion", "Sema31collectUnexpandedParameterPacks"],
  "nvptx-release-fence": ["Cannot select: .* = AtomicFence"],
  "codegen-dump-struct": ["PointerType3get", "EmitBuiltinExpr"],
  "sema-init-capture": ["Stmt::getSourceRange", "Sema::SubstStmt"],
  "gcc-lambda-alias": ["internal compiler error: Segmentation fault"],
};

// A paused compiler is killed, not waited for, and the time of all its runs would be lost with it.
const REAPER = `
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1)
subprocess.run(["sh", "-c", sys.argv[2]], cwd=sys.argv[1])
try:
    while True: os.wait()
except ChildProcessError: pass`;

/** What `reduce` is given, and the source that cvise is. */
function reproducerIn(folder: string, command: string): { input: string; source: string } {
  const run = (line: string) =>
    spawnSync("sh", ["-c", line], { cwd: folder, env: { ...process.env, TMPDIR: folder }, encoding: "utf8" });
  if (command.startsWith("g++")) {
    run(command.replace(" -c ", " -E -P ").replace("/dev/null", "whole.cpp"));
    return { input: `-- ${command}`, source: join(folder, "whole.cpp") };
  }
  const [source = "", script = ""] = [...run(command).stderr.matchAll(/diagnostic msg: (\/\S+)/g)].map(
    ([, path]) => path,
  );
  return { input: `"${script}"`, source };
}

function interestingness(command: string, patterns: string[], counter: string): string {
  // cvise's passes on the syntax tree refuse a file that is named .cu.
  const compile = command.replace(/\S+\.(?:cu|hip|cpp)/, "repro.cpp");
  return `#!/bin/bash
printf . >> ${counter}
out=$(LLVM_DISABLE_SYMBOLIZATION=1 timeout 120 ${compile} -w ${command.startsWith("g++") ? "" : "-fno-crash-diagnostics"} 2>&1)
grep -qE ':[0-9]+:[0-9]+: (fatal )?error: ' <<< "$out" && exit 1
${patterns.map((pattern) => `grep -qE '${pattern}' <<< "$out"`).join(" && ")}
`;
}

function cell({ seconds, cpuSeconds }: Measurement, runs: number, result: string, secrets: string[]): string {
  const left = secrets.filter((secret) => result.includes(secret)).length;
  const size = `${Buffer.byteLength(result)} bytes, ${tokenize(result).length} tokens, ${left} secrets`;
  return `${seconds.toFixed(1)} s (CPU ${cpuSeconds.toFixed(1)} s), ${runs} runs: ${size}`;
}

function row(name: string, patterns: string[], folder: string): string {
  cpSync(fileURLToPath(new URL(`../test/fixtures/compilers/${name}`, import.meta.url)), folder, { recursive: true });
  const read = (file: string) => readFileSync(join(folder, file), "utf8");
  const inFolder = (line: string) => measure(["python3", "-c", REAPER, folder, line]);
  const secrets = read("secrets.txt").trim().split("\n");
  const { input, source } = reproducerIn(folder, read("cmd.txt").trim());

  const ours = inFolder(`"${FAULTSCENE}" reduce --jobs ${JOBS} --json --out small ${input} >result.json`);
  const { files, compilerRuns, checkedBy } = JSON.parse(read("result.json"));
  const cells = [
    name,
    `${statSync(source).size} bytes`,
    `${cell(ours, compilerRuns, read(files.source), secrets)}${checkedBy ? ", valid" : ""}`,
  ];
  if (CVISE_SECONDS > 0) {
    cpSync(source, join(folder, "repro.cpp"));
    writeFileSync(join(folder, "test.sh"), interestingness(read("cmd.txt").trim(), patterns, join(folder, "runs")), {
      mode: 0o755,
    });
    const peer = inFolder(
      `timeout -s INT ${CVISE_SECONDS} cvise --n ${JOBS} --tidy --skip-key-off --renaming ./test.sh repro.cpp`,
    );
    cells.push(
      `${peer.seconds < CVISE_SECONDS ? "" : "stopped at "}${cell(peer, read("runs").length, read("repro.cpp"), secrets)}`,
    );
  }
  return `| ${cells.join(" | ")} |`;
}

if (["clang++-14", "clang++-19", "g++-12", "cvise"].every((program) => findProgram(program, process.env))) {
  console.log("| Crash | Input | `faultscene reduce` | `cvise --renaming` |\n|---|---|---|---|");
  for (const name of process.env.FAULTSCENE_BENCH_CRASHES?.split(",") ?? Object.keys(CRASHES)) {
    const folder = scratch();
    try {
      console.log(row(name, CRASHES[name] ?? [], folder));
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
} else {
  console.log("skipped: it needs clang-14, clang-19, g++-12 and cvise");
}
