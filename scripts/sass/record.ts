/** On an sm_90 GPU: runs the generated kernels, and writes their code and results to test/fixtures/sass. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { brotliCompressSync } from "node:zlib";
import { RECORDED, randomKernels } from "./random-kernel.js";

const { first, count } = RECORDED;

const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const keep = (name: string, bytes: Buffer): void =>
  writeFileSync(beside(`../../test/fixtures/sass/${name}.br`), brotliCompressSync(bytes));

const cwd = mkdtempSync(join(tmpdir(), "faultscene-"));
writeFileSync(join(cwd, "generated.cu"), randomKernels(first, count));
execFileSync("nvcc", ["-w", "-arch=sm_90", "-cubin", "generated.cu"], { cwd });
execFileSync("nvcc", [beside("launch.cu"), "-o", "launch"], { cwd });
keep("generated-results", execFileSync("./launch", ["generated.cubin", String(first), String(count)], { cwd }));
keep("generated-sm90.cubin", readFileSync(join(cwd, "generated.cubin")));
rmSync(cwd, { recursive: true });
