import { Option } from "commander";
import { PROFILERS, type Profile } from "../../model/profile.js";
import type { RecordOptions } from "../../profile/record.js";
import { InputError } from "../../util/errors.js";
import { type Command, positiveInteger } from "../arguments.js";
import { show } from "../output.js";
import { withProgress } from "../progress.js";

type ProfileFlags = RecordOptions & { top: number; json?: boolean };

async function profilesOf(words: string[], options: ProfileFlags): Promise<Profile[]> {
  // Commander drops the `--` that tells a command from a file.
  if (process.argv.at(-words.length - 1) === "--") {
    const { recordProfile } = await import("../../profile/record.js");
    return [
      await withProgress((onProgress) => recordProfile(words, { ...options, quietStdout: options.json, onProgress })),
    ];
  }
  if (words.length > 2 || options.profiler || options.out) {
    throw new InputError("profile takes one or two profiles, or a command after --, as in: profile -- python train.py");
  }
  const { readProfile } = await import("../../profile/profile.js");
  const profiles: Profile[] = [];
  for (const path of words) profiles.push(await withProgress((onProgress) => readProfile(path, { onProgress })));
  return profiles;
}

export function defineProfile(program: Command): void {
  program
    .command("profile")
    .description("show where device time went, or what got slower between two profiles")
    .usage("[options] (<profile> | <before> <after> | -- <command...>)")
    .argument("<profile...>", "a PyTorch profiler trace, a CSV file of msprof, torch_npu, rocprof or nsys, or a folder")
    .option("--top <count>", "how many kernels to list", positiveInteger, 15)
    .addOption(
      new Option("--profiler <name>", "what runs the command (default: the first one installed)").choices(PROFILERS),
    )
    .option("--out <dir>", "where the command's profile is kept (default: faultscene)")
    .option("--json", "print every kernel, as JSON")
    .examples(
      "profile trace.json.gz",
      "profile ASCEND_PROFILER_OUTPUT/kernel_details.csv",
      "profile before.json after.json",
      "profile -- python train.py",
    )
    .action(async (words: string[], options: ProfileFlags) => {
      const [a, b] = await profilesOf(words, options);
      const { renderProfile, renderProfileDiff } = await import("../../render/terminal/profile.js");
      const { diffProfiles } = await import("../../profile/diff.js");
      if (a && b) show(diffProfiles(a, b), options, (diff, style) => renderProfileDiff(diff, style, options.top));
      else if (a) show(a, options, (profile, style) => renderProfile(profile, style, options.top));
    });
}
