/** On a GPU of sm_90 or later: writes the driver's encodings of random tensor maps to test/fixtures/sass. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { brotliCompressSync } from "node:zlib";

const COUNT = 400;

const beside = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const cwd = mkdtempSync(join(tmpdir(), "faultscene-"));
execFileSync("nvcc", [beside("encode.cu"), "-o", "encode"], { cwd });
const lines = execFileSync("./encode", [String(COUNT)], { cwd });
writeFileSync(beside("../../test/fixtures/sass/tensor-maps.jsonl.br"), brotliCompressSync(lines));
rmSync(cwd, { recursive: true });
