import { expect, test } from "vitest";
import { faultscene, scratch } from "../../support/cli.js";

test.each([
  ["ends", "true", "no Triton kernel was launched"],
  ["is killed, perhaps inside its first launch,", "kill $$", "no Triton kernel had finished"],
])("a program that %s with no launch seen", (_, script, message) => {
  expect(faultscene(["run", "--interpret", "--", "sh", "-c", script], { cwd: scratch() }).stderr).toContain(message);
});
