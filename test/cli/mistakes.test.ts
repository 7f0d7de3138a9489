import { existsSync, openSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { byteSize } from "../../src/cli/arguments.js";
import { faultscene, ROOT, scratch } from "../support/cli.js";

const WRITERS = [
  ["api", "cublasSgemm"],
  ["tensors", join(ROOT, "assets/demo/scene")],
];

test.each([
  [["run", "--out", "--", "touch", "ran"]],
  [["run", "--save-launches", "--", "touch", "ran"]],
  [["profile", "--out", "--", "touch", "ran"]],
  [["demo", "--out", ""]],
])("%j lacks a value, and does nothing", (args) => {
  const cwd = scratch();
  expect(faultscene(args, { cwd })).toMatchObject({ status: 2, stderr: expect.stringContaining("argument missing") });
  expect(readdirSync(cwd)).toEqual([]);
});

test.each(WRITERS)("%s refuses an --out that is a file", (...args) => {
  const file = join(scratch(), "file");
  writeFileSync(file, "");
  expect(faultscene([...args, "--out", file])).toMatchObject({
    status: 2,
    stderr: `faultscene: ${file} is not a folder\n`,
  });
});

test.runIf(existsSync("/proc/self")).each(WRITERS)("%s ends where no folder can be made", (...args) => {
  expect(faultscene([...args, "--out", "/proc/no/folder"], { timeout: 20_000 }).status).toBe(2);
});

test.runIf(existsSync("/dev/full"))("output that a full disk loses is told of", () => {
  const done = faultscene(["api", "cudaMalloc"], { stdio: ["ignore", openSync("/dev/full", "w"), "pipe"] });
  expect(done).toMatchObject({ status: 2, stderr: expect.stringContaining("no space left") });
});

test.each([
  ["./script", "its interpreter was not found"],
  ["RANK=0", "put variables before"],
  ["echo hello", "its own argument"],
])("run says why %j cannot start", (program, reason) => {
  const cwd = scratch();
  writeFileSync(join(cwd, "script"), "#!/bin/sh\r\ntrue\r\n", { mode: 0o755 });
  expect(faultscene(["run", "--", program], { cwd })).toMatchObject({
    status: 127,
    stderr: expect.stringContaining(reason),
  });
});

test("a size may be spelt as Kubernetes does", () => {
  expect(["2G", "2Gi", "2GiB", "2 gb"].map(byteSize)).toEqual(Array(4).fill(2 * 2 ** 30));
});
