import { type Command, positiveNumber } from "../arguments.js";
import { EXIT_CHECK_FAILED, show } from "../output.js";
import { whileWaiting } from "../progress.js";

const MAX_TIMEOUT_SECONDS = 3600;

interface DoctorFlags {
  python?: string;
  timeout?: number;
  verbose?: boolean;
  json?: boolean;
}

export function defineDoctor(program: Command): void {
  program
    .command("doctor")
    .summary("check the drivers and a Python environment")
    .description("Check the machine and one Python environment, importing nothing. Exits 1 if it finds an error.")
    .option("--python <path>", "the interpreter or virtual environment to check (default: python on the PATH)")
    .option("--timeout <seconds>", "how long to wait for nvidia-smi and other tools (default: 1.5)", positiveNumber)
    .option("--verbose", "also print each tool's output, as bug reports ask")
    .option("--json", "print the result as JSON")
    .examples("doctor", "doctor --python .venv", "doctor --verbose --timeout 30 > machine.txt")
    .action(async (options: DoctorFlags) => {
      const { doctor } = await import("../../doctor/doctor.js");
      const { renderCheckup } = await import("../../render/terminal/doctor.js");
      const timeoutMs = options.timeout && Math.min(options.timeout, MAX_TIMEOUT_SECONDS) * 1000;
      const checkup = await whileWaiting("asking the tools and Python", () =>
        doctor({ python: options.python, timeoutMs }),
      );
      show(checkup, options, (result, style) => renderCheckup(result, style, options.verbose));
      if (checkup.problems.some(({ severity }) => severity === "error")) process.exitCode = EXIT_CHECK_FAILED;
    });
}
