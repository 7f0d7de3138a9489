/** The built library, as another package uses it. */
import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratch } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";

function consumer(name: string, code: string): string {
  const folder = scratch();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(ROOT, join(folder, "node_modules/faultscene"));
  symlinkSync(join(ROOT, "node_modules/@types"), join(folder, "node_modules/@types"));
  writeFileSync(join(folder, name), code);
  return folder;
}

test.runIf(process.platform === "linux")("run returns the status and the scenes, and prints nothing of its own", () => {
  const cwd = consumer(
    "main.mjs",
    `import { run } from "faultscene";
     const { exit, scenes } = await run(["sh", "-c", "echo CUDA error: misaligned address; exit 3"]);
     console.log(exit.code, scenes.map(({ report }) => report.findings[0].category).join());`,
  );
  expect(spawnSync(process.execPath, ["main.mjs"], { cwd, encoding: "utf8" })).toMatchObject({
    status: 0,
    stdout: "CUDA error: misaligned address\n3 misaligned-address\n",
    stderr: "",
  });
});

test("one string is refused where a list is wanted", () => {
  const cwd = consumer(
    "main.mjs",
    `import { classifyApi, explain, group, run } from "faultscene";
     for (const job of [classifyApi, explain, group, run]) {
       try { await job("abc"); } catch (error) { console.log(error.name, error.message); }
     }`,
  );
  const { stdout } = spawnSync(process.execPath, ["main.mjs"], { cwd, encoding: "utf8" });
  expect(stdout).toMatch(/^(?:InputError .* must be an array of strings\n){4}$/);
});

test.runIf(process.platform === "linux")("run goes on past a misspelt choice, says so, and its scene opens", () => {
  const cwd = consumer(
    "main.mjs",
    `import { run } from "faultscene";
     const command = ["sh", "-c", "echo CUDA error: misaligned address >&2; exit 3"];
     const { scenes } = await run(command, { level: "normal", onFault: "Raise", onMessage: console.log });
     console.log(scenes[0].report.findings[0].category);`,
  );
  expect(spawnSync(process.execPath, ["main.mjs"], { cwd, encoding: "utf8" }).stdout.split("\n")).toEqual([
    'The option `level` is "normal", and must be one of brief, norm, detail; norm is used.',
    'The option `onFault` is "Raise", and must be one of abort, raise; raise is used.',
    "misaligned-address",
    "",
  ]);
});

test("other jobs refuse a misspelt or missing option, or note what they used", () => {
  const cwd = consumer(
    "main.mjs",
    `import { bundle, compare, exportTensors, reduce } from "faultscene";
     const scene = ${JSON.stringify(DEMO_SCENE)};
     for (const job of [
       () => bundle(scene, { project: "torch" }),
       () => exportTensors(scene),
       () => reduce({ path: "absent" }, {}),
       () => reduce({ path: "absent" }, { out: "a/b/c" }),
       () => exportTensors(scene, { out: "tensors", format: "safetensor" }),
       () => compare("tensors", "tensors", { tolerance: "Ascend" }),
     ]) console.log(await job().then(({ notes }) => notes.join(), (error) => \`\${error.name}: \${error.message}\`));`,
  );
  expect(spawnSync(process.execPath, ["main.mjs"], { cwd, encoding: "utf8" }).stdout.split("\n")).toEqual([
    expect.stringMatching(/^InputError: .*`project` is "torch"/),
    "InputError: the option `out` must be a path",
    "InputError: the option `out` must be a path",
    "InputError: absent does not exist",
    expect.stringMatching(/"safetensor".*npy is used/),
    expect.stringMatching(/"Ascend".*torch is used/),
    "",
  ]);
  expect(readdirSync(cwd).sort()).toEqual(["main.mjs", "node_modules", "tensors"]);
});

test("the types are sound, and catch a wrong call", () => {
  const cwd = consumer(
    "main.mts",
    `import { bundle, type Category, explain } from "faultscene";
     export const category: Category | undefined = (await explain(["job.log"])).findings[0]?.category;
     // @ts-expect-error
     await bundle("scene", { share: "all" });`,
  );
  const flags = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node", "main.mts"];
  expect(spawnSync(join(ROOT, "node_modules/.bin/tsc"), flags, { cwd, encoding: "utf8" })).toMatchObject({
    status: 0,
    stdout: "",
  });
});
