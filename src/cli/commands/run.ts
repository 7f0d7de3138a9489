import { Option } from "commander";
import { FAULT_ACTIONS, GUARD_ALIGNMENTS, GUARD_SIDES } from "../../model/choices.js";
import { Level } from "../../model/common.js";
import type { RunOptions } from "../../run/run.js";
import { DEFAULT_SETTINGS } from "../../run/settings.js";
import { byteSize, type Command, positiveInteger, positiveNumber } from "../arguments.js";
import { otlpOption } from "../otlp-option.js";

type RunFlags = Omit<RunOptions, "hangSeconds" | "maxSceneBytes" | "sampleSeconds" | "guardAlign"> & {
  guardAlign?: string;
  hang?: number;
  maxSize?: number;
  sampleAfter?: number;
  otlp?: URL;
};

const isSet = (value: string | undefined): boolean => value !== undefined && !/^(?:0|false|no|off|)$/i.test(value);

function runOptions(): Option[] {
  const { level, out, onFault, maxSceneBytes, maxScenes } = DEFAULT_SETTINGS;
  return [
    new Option("--level <level>", "how much to save").choices(Level.options).default(level),
    new Option("--out <dir>", "where scenes go").default(out),
    new Option("--on-fault <action>", "let the program get its error, or take its own core and end it with SIGABRT")
      .choices(FAULT_ACTIONS)
      .default(onFault),
    new Option("--hang <seconds>", "save a scene when a kernel has run, or a job has stood still, this long").argParser(
      positiveNumber,
    ),
    new Option("--max-size <size>", "the budget of one scene").argParser(byteSize).default(maxSceneBytes, "256M"),
    new Option("--max-scenes <count>", "past this many scenes, remove the oldest repeats")
      .argParser(positiveInteger)
      .default(maxScenes),
    new Option("--termination-log <file>", "write the verdict here, not to Kubernetes' /dev/termination-log"),
    otlpOption(),
    new Option("--no-core", "take no GPU core dump"),
    new Option("--no-probe", "preload nothing into the program"),
    new Option("--no-buffers", "save no GPU memory"),
    new Option("--guard", "put GPU buffers against unmapped addresses, so that a small overrun faults"),
    ...[
      new Option("--guard-side <side>", "which side of each buffer to guard (default: end)").choices(GUARD_SIDES),
      new Option("--guard-align <bytes>", "the alignment to keep (default: 16)").choices(GUARD_ALIGNMENTS),
      new Option("--guard-budget <size>", "the memory that guards may add (default: 1/8 of the GPU)").argParser(
        byteSize,
      ),
      new Option("--guard-skip <names>", "kernels and allocations to exempt: 'kernel,file.py:12,function'"),
    ].map((option) => option.implies({ guard: true })),
    new Option("--nan", "find the PyTorch operator that makes the first NaN or Inf"),
    new Option("--debug", "turn on Triton's asserts, prints and dumps, and keep them"),
    new Option("--check-triton [kernels]", "compare Triton kernels with the interpreter: all, or 'name,prefix*'"),
    new Option("--save-launches <kernels>", "keep the inputs and outputs of these Triton kernels: 'name,prefix*'"),
    new Option(
      "--save-outputs [names]",
      "keep what each module and Triton launch gives, for `compare`: all, or 'name*'",
    ),
    new Option("--interpret", "run Triton kernels on the CPU, and check their accesses").conflicts("checkTriton"),
    new Option(
      "--target <names>",
      "interpret, and say whether each launch would fit: 'ascend910b,gfx942,sm_90'",
    ).conflicts("checkTriton"),
    new Option(
      "--sample-after <seconds>",
      "interpret only a sample of a launch that would take longer (default: 600)",
    ).argParser(positiveNumber),
  ];
}

/** Commander takes any value of a switch's variable as "on", and would read `1` as a kernel's name. */
function withVariable(option: Option): Option {
  const variable = `FAULTSCENE_${option.name().toUpperCase().replaceAll("-", "_")}`;
  const value = process.env[variable];
  if (option.optional) option.argParser((text) => (/^(?:1|true|yes|on)$/i.test(text) ? true : text));
  const applies = value === undefined || (option.required ? value !== "" : isSet(value));
  return applies ? option.env(variable) : option;
}

export function defineRun(program: Command): void {
  const disabled = isSet(process.env.FAULTSCENE_DISABLE);
  const command: Command = program
    .command("run")
    .description("watch a program or a build; at a fault, save a scene and explain it")
    .usage("[options] -- <command...>")
    .argument("<command...>", "the program and its arguments")
    .passThroughOptions()
    .examples(
      "run -- python train.py",
      "run --hang 60 --out /scratch/scenes -- torchrun --nproc-per-node 8 train.py",
      "run -- make -j8",
    )
    .action(async (words: string[], { hang, maxSize, sampleAfter, guardAlign, ...flags }: RunFlags) => {
      if (flags.target) (await import("../../frameworks/triton/targets.js")).targetsNamed(flags.target);
      const { watchAndEnd } = await import("../watch.js");
      await watchAndEnd(words, {
        ...flags,
        level: command.getOptionValueSource("level") === "default" ? undefined : flags.level,
        hangSeconds: hang,
        maxSceneBytes: maxSize,
        sampleSeconds: sampleAfter,
        guardAlign: guardAlign ? Number(guardAlign) : undefined,
        disabled,
      });
    });
  // When all is off, a mistake in a variable must not stop the program either.
  for (const option of runOptions()) command.addOption(disabled ? option : withVariable(option));

  program
    .command("rescue-worker <socket> <device>", { hidden: true })
    .action(async (socket: string, device: string) => {
      await (await import("../../vendors/nvidia/capture/rescue-worker.js")).runRescueWorker(socket, Number(device));
    });
}
