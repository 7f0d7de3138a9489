/** Every command. Their files import a job only inside the action, so that `--help` starts fast. */
import { version } from "../host/installation.js";
import { Command, refuseMissingValues } from "./arguments.js";
import { defineApi } from "./commands/api.js";
import { defineBundle } from "./commands/bundle.js";
import { defineCompare } from "./commands/compare.js";
import { defineCompletions } from "./commands/completions.js";
import { defineDemo } from "./commands/demo.js";
import { defineDoctor } from "./commands/doctor.js";
import { defineExplain } from "./commands/explain.js";
import { defineGroup } from "./commands/group.js";
import { defineProfile } from "./commands/profile.js";
import { defineReduce } from "./commands/reduce.js";
import { defineReplay } from "./commands/replay.js";
import { defineRun } from "./commands/run.js";
import { defineTensors } from "./commands/tensors.js";

const COMMANDS = {
  "Faults:": [defineRun, defineExplain, defineBundle, defineReplay, defineReduce, defineTensors, defineGroup],
  "Wrong and slow results:": [defineCompare, defineProfile],
  "Setting up:": [defineDoctor, defineApi, defineDemo, defineCompletions],
};

export function createProgram(): Command {
  const program = new Command("faultscene")
    .description("A flight recorder for accelerator kernels and their compilers.")
    .version(version())
    .enablePositionalOptions()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .showHelpAfterError("(--help shows the options, with examples)")
    .examples("run -- python train.py", "explain job.log", "demo", "bundle --help")
    .hook("preAction", (_, command) => refuseMissingValues(command))
    .exitOverride();
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const define of commands) define(program);
  }
  return program.helpCommand("help [command]", "show a command's options and examples");
}
