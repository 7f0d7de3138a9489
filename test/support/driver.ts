/** The stand-in CUDA driver of driver/libcuda.c, which lets a program fault with no GPU. */
import { execFileSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { builtOnce } from "./cache.js";
import { ROOT } from "./cli.js";

const SOURCES = join(ROOT, "test/support/driver");
/** The real scene whose core the stand-in writes. */
export const DEMO_SCENE = join(ROOT, "assets/demo/scene");
/** A Python program that faults. Others can `from gpu import Gpu`. */
export const FAULTING_PROGRAM = join(SOURCES, "gpu.py");

/** The folder that holds libcuda.so.1. */
export function standInFolder(): string {
  const source = join(SOURCES, "libcuda.c");
  const flags = [
    `-DCORE="${join(DEMO_SCENE, "core.nvcudmp")}"`,
    "-shared",
    "-fPIC",
    "-Wl,-soname,libcuda.so.1",
    "-Wl,-Bsymbolic-functions",
    "-ldl",
    "-lpthread",
  ];
  return builtOnce([readFileSync(source), ...flags], (folder) => {
    execFileSync("cc", ["-o", join(folder, "libcuda.so.1"), source, ...flags]);
    copyFileSync(join(folder, "libcuda.so.1"), join(folder, "libcudadebugger.so.1"));
  });
}

/** The environment in which `run` and its program find the stand-in. */
export function standInEnv(more: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const { allocations } = JSON.parse(readFileSync(join(DEMO_SCENE, "probe.json"), "utf8"));
  const addresses = allocations.map(({ address }: { address: string }) => address).sort();
  return {
    ...process.env,
    LD_LIBRARY_PATH: standInFolder(),
    PYTHONPATH: SOURCES,
    PYTHONDONTWRITEBYTECODE: "1",
    STANDIN_ADDRESSES: addresses.join(" "),
    ...more,
  };
}

/** The same, where a fault ends the program with the driver's own core. */
export const abortingEnv = (more: NodeJS.ProcessEnv = {}) => standInEnv({ FAULTSCENE_ON_FAULT: "abort", ...more });

/** With this, the stand-in answers the probe's requests to the kernel driver. */
export const withKernelDriver = () => ({ LD_PRELOAD: join(standInFolder(), "libcuda.so.1") });

/** Writes `folder`/program.py, in which `gpu` is ready to launch. The body starts on line 3. */
export function gpuProgram(folder: string, body: string): string {
  const path = join(folder, "program.py");
  writeFileSync(path, `from gpu import *\ngpu = Gpu()\n${body}\n`);
  return path;
}

export const scenesIn = (out: string) => readdirSync(out).map((name) => join(out, name));
