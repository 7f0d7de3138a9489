/** A fault that the saved inputs do not explain, from the program to the report. */
import { expect, test } from "vitest";
import { withKernelDriver } from "../support/driver.js";
import { watchedPython } from "./support.js";

const glitch = (flags: string[] = []) =>
  watchedPython("gpu.launch(); gpu.synchronize()", { flags, env: { ...withKernelDriver(), STANDIN_GLITCH: "1" } });

test("a clean replay of whole inputs makes a race or the GPU a suspect, and nothing more", () => {
  const { findings, notes } = glitch().report();
  expect(findings).toMatchObject([{ category: "memory-fault", kernel: { name: "read_pages" } }]);
  expect(findings[0].causes).toEqual([
    { kind: "race-or-hardware", count: 1, certainty: "doubtful", doubt: "circumstantial" },
  ]);
  // The stand-in's module is PTX.
  expect(notes.join()).toContain("1 launch could not be re-executed");
});

test("with no buffers in the scene, it shows neither", () => {
  const { findings, notes } = glitch(["--no-buffers"]).report();
  expect(findings[0].suspects ?? []).toEqual([]);
  expect(notes.join()).toContain("not all the buffers of `read_pages` were saved");
});
