import { CommanderError } from "commander";
import { InputError, messageOf } from "../util/errors.js";
import { EXIT_BAD_INPUT, warn } from "./output.js";
import { createProgram } from "./program.js";

// A pipe that its reader has closed (`| head`) is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE") return;
    if (stream === process.stdout) warn(`cannot write the output: ${error.message}`);
    process.exitCode ??= EXIT_BAD_INPUT;
  });
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_BAD_INPUT;
  } else {
    const expected = error instanceof InputError || (error instanceof Error && "syscall" in error);
    warn(expected ? messageOf(error) : `internal error: ${messageOf(error)} (FAULTSCENE_TRACE=1 shows where)`);
    if (process.env.FAULTSCENE_TRACE) console.error(error);
    process.exitCode = EXIT_BAD_INPUT;
  }
}

createProgram().parseAsync().catch(fail);
