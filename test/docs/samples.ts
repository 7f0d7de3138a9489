/** The files that the manual's commands name. */
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAscendFolder } from "../support/ascend/gather.js";
import { fixture } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";
import { condaTool, tool } from "../support/needs.js";
import { floats, saveNpy } from "../tensors/support.js";
import { coreBytes } from "../vendors/nvidia/support.js";

interface Sample {
  /** The word in a command that calls for it. */
  word: string;
  /** By default, that word. */
  path?: string;
  /** What the command then needs on its PATH. */
  programs?: Record<string, string | undefined>;
  make(path: string): unknown;
}

const copyOf = (from: string) => (path: string) => cpSync(from, path, { recursive: true });
const text = (content: string | Buffer) => (path: string) => writeFileSync(path, content);
const ramp = (last: number) => (path: string) => saveNpy(path, floats([4], [0, 1, 2, last]));
const KERNEL_EVENT = { ph: "X", cat: "kernel", name: "gemm", ts: 10, dur: 5 };

const SAMPLES: Sample[] = [
  { word: "SCENE", make: copyOf(DEMO_SCENE) },
  { word: "faultscene/", make: (path) => cpSync(DEMO_SCENE, join(path, "read_pages"), { recursive: true }) },
  { word: "core_1766640900_node7_4711.nvcudmp", make: (path) => writeFileSync(path, coreBytes("misaligned")) },
  { word: "job.log", make: copyOf(fixture("logs/torch-out-of-memory.log")) },
  { word: "build.log", make: text("ld.lld: error: undefined symbol: cublasSsyrkx_v2\n") },
  { word: "make", path: "Makefile", programs: { make: tool("make") }, make: text("all:\n") },
  {
    word: "crash.c",
    programs: { "clang-14": tool("clang-14") },
    make: text('register long frame asm("rbp");\nlong where(void) { return frame; }\n'),
  },
  { word: "./app", make: (path) => symlinkSync(process.execPath, path) },
  { word: "extra-info", make: (path) => writeAscendFolder(dirname(path)) },
  { word: "~/ascend/log", path: "ascend", make: (path) => writeAscendFolder(path) },
  {
    word: ".venv",
    programs: { python: tool("python3") },
    make: (path) => execFileSync("python3", ["-m", "venv", "--without-pip", path]),
  },
  { word: "out.npy", make: ramp(0) },
  { word: "expected.npy", make: ramp(3) },
  { word: "trace.json", make: text(JSON.stringify({ traceEvents: [KERNEL_EVENT] })) },
  {
    word: "kernels.py",
    programs: { python: condaTool("python", "python") },
    make: text(readFileSync(fixture("triton/kernels.py"), "utf8").replace("sys.argv[1:]", '["overrun"]')),
  },
];

/** The samples that a command, or a piece of JavaScript, names. */
export function samplesIn(code: string) {
  const words = code.replace(/ #.*/g, "").split(/[\s"'<]+/);
  return SAMPLES.filter(({ word }) => words.includes(word)).map((sample) => ({ path: sample.word, ...sample }));
}
