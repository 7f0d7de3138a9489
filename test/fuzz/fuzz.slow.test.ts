/**
 * Every parser gives a result or an InputError for damaged input, in bounded time and memory.
 * FUZZ_RUNS and FUZZ_SEED search further. To keep a finding, put its file in test/fixtures/fuzz/found/KIND/.
 */
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CACHE } from "../support/cache.js";
import { fixture, folderOf, ROOT } from "../support/cli.js";
import { filesUnder, KINDS, type Sample } from "./samples.js";

const RUNS = Number(process.env.FUZZ_RUNS ?? 20);
const SEED = process.env.FUZZ_SEED ?? "1";
const HEAP_MIB = 512;
const NEVER_ENDS_MS = 150_000 + 200 * RUNS;

/** Bundled once, since compiling the source would take each worker longer than its runs. Within reach of node_modules. */
const WORKER = join(CACHE, `fuzz-${process.pid}`, "worker.mjs");
beforeAll(() =>
  build({
    entryPoints: [join(ROOT, "test/fuzz/worker.ts")],
    outfile: WORKER,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    sourcemap: true,
    sourcesContent: false,
  }),
);
afterAll(() => rmSync(dirname(WORKER), { recursive: true }));

function earlierFindings(kind: string): Sample[] {
  const folder = fixture("fuzz/found", kind);
  const files = Object.entries(existsSync(folder) ? filesUnder(folder) : {});
  return files.map(([name, content]) => ({ [name.replace(/\.gz$/, "")]: content }));
}

const inFolders = (samples: Sample[], stem: string) =>
  samples.flatMap((sample, at) => Object.entries(sample).map(([path, bytes]) => [`${stem}${at}/${path}`, bytes]));

test.each(Object.keys(KINDS))("%s", { timeout: 2 * NEVER_ENDS_MS }, (kind) => {
  const files = [...inFolders(KINDS[kind].samples(), "sound"), ...inFolders(earlierFindings(kind), "found")];
  // Not a scratch folder: the inputs that fail are left in it.
  const work = mkdtempSync(join(tmpdir(), `faultscene-fuzz-${kind}-`));
  const args = [KINDS[kind].target, folderOf(Object.fromEntries(files)), work, SEED, String(RUNS)];
  const node = [`--max-old-space-size=${HEAP_MIB}`, "--enable-source-maps", WORKER];
  const done = spawnSync(process.execPath, [...node, ...args], { cwd: ROOT, encoding: "utf8", timeout: NEVER_ENDS_MS });
  const left = readdirSync(work).map((name) => join(work, name));
  if (left.length === 0) rmSync(work, { recursive: true });
  expect({ failures: done.stdout, status: done.status, left }, done.stderr).toEqual({
    failures: "",
    status: 0,
    left: [],
  });
});
