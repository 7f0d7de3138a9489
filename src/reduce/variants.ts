/** The ways in which a command may be run while its source shrinks. What they add is dropped again at the end. */
import { basename } from "node:path";
import type { Crash } from "../compilers/crash/crash.js";

const BACK_END = /^(?:Code generation|Optimizer|Running pass)/;

/** As far as its output shows. GCC names a pass only there. */
export function isInBackEnd({ context, pass, cause }: Crash): boolean {
  return pass !== undefined || cause?.kind === "backend" || context.some((entry) => BACK_END.test(entry));
}

/** Most candidates do not crash, and would go on through the whole optimiser. Without it, more code can be removed too. */
function cheaper(command: string[], { context }: Crash): string[][] {
  const stop = ["-emit-llvm-only", "-disable-llvm-passes"].flatMap((flag) =>
    command[1] === "-cc1" ? flag : ["-Xclang", flag],
  );
  if (context.length > 0 && !context.some((entry) => BACK_END.test(entry))) return [[...command, ...stop]];
  const unoptimised = command.filter((word) => !/^-O\w*$/.test(word));
  return unoptimised.length < command.length && !context.includes("Optimizer") ? [unoptimised] : [];
}

/**
 * The quickest first. Without line markers the standard library is no longer a system header, and some of its warnings
 * are errors. But a crash may also be in the code that warns.
 */
export function variantsOf(command: string[], crash: Crash): string[][] {
  const program = basename(command[0] ?? "");
  if (/clang|hipcc|bisheng/.test(program) || command[1] === "-cc1") {
    const tidy = command[1] === "-cc1" ? command : [...command, "-fno-crash-diagnostics"];
    const quiet = [...tidy, "-w", "-Wno-invalid-constexpr"];
    return [
      ...cheaper(quiet, crash),
      quiet,
      [...tidy, "-Wno-error", "-Wno-invalid-constexpr"],
      [...tidy, "-Wno-everything"],
    ];
  }
  return /(?:^|-)(?:g?cc|[cg]\+\+)/.test(program) ? [[...command, "-w"], command] : [command];
}
