import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.js";
import { faultscene } from "../support/cli.js";

const program = createProgram();
const commands = program.commands.filter((command) => program.createHelp().visibleCommands(program).includes(command));

test.each(commands.map((command) => [command.name(), command]))("%s --help has examples", (name, command) => {
  const { status, stdout } = faultscene([name, "--help"]);
  expect([status, stdout]).toEqual([0, expect.stringContaining(`Examples:\n  faultscene ${name}`)]);
  expect(command.options.filter(({ description }) => !description)).toEqual([]);
  expect(stdout.includes("--json")).toBe(name !== "run");
});

test.each([[[]], [["explian"]], [["explain"]], [["bundle", "x", "--share", "all"]]])("%j is bad usage", (args) => {
  expect(faultscene(args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("--help") });
});
