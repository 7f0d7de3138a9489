/** Every command. Their files import a job only inside the action, so that `--help` starts fast. */
import { Command } from "commander";
import { version } from "../scene/installation.js";
import { defineApi } from "./commands/api.js";
import { defineBundle } from "./commands/bundle.js";
import { defineCompare } from "./commands/compare.js";
import { defineDemo } from "./commands/demo.js";
import { defineDoctor } from "./commands/doctor.js";
import { defineExplain } from "./commands/explain.js";
import { defineGroup } from "./commands/group.js";
import { defineProfile } from "./commands/profile.js";
import { defineReduce } from "./commands/reduce.js";
import { defineReplay } from "./commands/replay.js";
import { defineRun } from "./commands/run.js";
import { defineTensors } from "./commands/tensors.js";

const COMMANDS = [
  defineRun,
  defineExplain,
  defineTensors,
  defineReplay,
  defineReduce,
  defineBundle,
  defineGroup,
  defineDoctor,
  defineApi,
  defineCompare,
  defineProfile,
  defineDemo,
];

export function createProgram(): Command {
  const program = new Command("faultscene")
    .description("A flight recorder for accelerator kernels and their compilers.")
    .version(version())
    .enablePositionalOptions()
    .exitOverride();
  for (const define of COMMANDS) define(program);
  return program;
}
