/** Builds the fault programs, and runs them under the `faultscene` that is on the PATH. */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

const FAULTS = fileURLToPath(new URL("../faults", import.meta.url));
const TIMEOUT_MS = 120_000;

/** Every scene stays here, beside what each command printed. */
export const WORK = process.env.FAULTSCENE_TEST_OUT ?? mkdtempSync(join(tmpdir(), "faultscene-gpu-"));

/** `stopAt` ends the program once it has printed that. */
export function execute(program, args, env = {}, stopAt = undefined) {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    const timer = setTimeout(() => child.kill(), TIMEOUT_MS);
    const [started, output] = [performance.now(), { stdout: "", stderr: "" }];
    for (const stream of ["stdout", "stderr"]) child[stream].on("data", (data) => (output[stream] += data));
    if (stopAt) child.stderr.on("data", () => stopAt.test(output.stderr) && child.kill());
    child.on("error", reject).on("close", (status, signal) => {
      clearTimeout(timer);
      resolve({ status: status ?? signal, milliseconds: Math.round(performance.now() - started), ...output });
    });
  });
}

export async function faultscene(label, args, env, stopAt) {
  const done = await execute("faultscene", args, env, stopAt);
  mkdirSync(join(WORK, "output"), { recursive: true });
  const heading = `faultscene ${args.join(" ")}\nended with ${done.status} after ${done.milliseconds} ms`;
  writeFileSync(join(WORK, "output", `${label}.txt`), [heading, done.stdout, done.stderr].join("\n\n"));
  return done;
}

export async function faultsceneJson(label, args, env) {
  const done = await faultscene(label, [...args, "--json"], env);
  assert.ok(done.stdout, `${args[0]} ended with ${done.status}: ${done.stderr}`);
  return { status: done.status, ...JSON.parse(done.stdout) };
}

const started = new Map();
/** Several tests share one build, and one recording. */
function once(key, start) {
  if (!started.has(key)) started.set(key, start());
  return started.get(key);
}

export function nvcc(source, name, ...flags) {
  return once(`build ${name}`, async () => {
    mkdirSync(WORK, { recursive: true });
    const done = await execute("nvcc", ["-arch=native", "-lineinfo", "-O2", ...flags, source, "-o", join(WORK, name)]);
    assert.equal(done.status, 0, done.stderr);
    return join(WORK, name);
  });
}

function faultsInFile(source) {
  const text = readFileSync(source, "utf8");
  const pattern = source.endsWith(".cu") ? /\{"([a-z0-9-]+)", \w+\}/g : /^def ((?:triton|torch|cupy|jax)_\w+)\(\)/gm;
  return [...text.matchAll(pattern)].map(([, name]) => ({ name: name.replaceAll("_", "-"), source, text }));
}

export function faultsIn(folder) {
  return readdirSync(join(FAULTS, folder))
    .filter((file) => /\.(?:cu|py)$/.test(file))
    .flatMap((file) => faultsInFile(join(FAULTS, folder, file)));
}

export const faultNamed = (folder, name) => faultsIn(folder).find((fault) => fault.name === name);

function markedLines({ name, source, text }) {
  const marks = text.split("\n").flatMap((line, at) => {
    const [, kind, names] = /(?:\/\/|#) (FAULT|LAUNCH) (.*)/.exec(line) ?? [];
    return names?.split(" ").includes(name)
      ? [[kind === "FAULT" ? "line" : "launchLine", [basename(source), at + 1]]]
      : [];
  });
  return Object.fromEntries(marks);
}

/** Runs a fault under `faultscene run` with those options, and explains the scene. */
export function record(fault, ...options) {
  const { name, source } = fault;
  const label = [name, ...options].join("").replaceAll("--", "+");
  return once(label, async () => {
    const program = source.endsWith(".cu")
      ? [await nvcc(source, basename(source, ".cu"), "-lcuda")]
      : ["python3", source];
    const out = join(WORK, "scenes", label);
    const hang = /^hang-|hang$/.test(name) ? ["--hang", "3"] : [];
    const run = await faultscene(
      label,
      ["run", "--out", out, ...hang, ...options, "--", ...program, name],
      {},
      hang[0] && /scene saved/,
    );
    const truth = /^truth (.*)/m.exec(run.stdout)?.[1];
    assert.ok(truth && run.status !== 0, `${name} did not fault: ${run.stdout}${run.stderr.slice(-2000)}`);
    const report = await faultsceneJson(`${label}.explain`, ["explain", out]);
    assert.equal(report.findings.length, 1, run.stderr.slice(-2000));
    const [finding] = report.findings;
    const scene = join(
      out,
      readdirSync(out).find((entry) => !entry.startsWith(".")),
    );
    return { label, run, scene, report, finding, truth: { ...JSON.parse(truth), ...markedLines(fault) } };
  });
}

export async function sharedLibrary(name) {
  const library = join(WORK, `${name}.so`);
  const source = fileURLToPath(new URL(`${name}.c`, import.meta.url));
  await once(library, () => execute("cc", ["-shared", "-fPIC", source, "-o", library]));
  return library;
}

export function replay({ label, scene }, variant, ...options) {
  return faultsceneJson(`${label}.${variant}`, ["replay", scene, ...options]);
}
