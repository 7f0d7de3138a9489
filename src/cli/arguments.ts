/** Parsers and help text that several commands share. */
import { InvalidArgumentError, Command as PlainCommand } from "commander";

export function positiveNumber(text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new InvalidArgumentError("It must be a number above 0.");
  return value;
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(text);
}

export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

/** The `bytes` package refuses both "256M" and "2GiB". */
export function byteSize(text: string): number {
  const match = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i.exec(text);
  if (!match) throw new InvalidArgumentError("It must be a size such as 512K, 256M or 2G.");
  const [, amount, unit = ""] = match;
  return Math.floor(Number(amount) * 1024 ** (unit ? "kmgt".indexOf(unit.toLowerCase()) + 1 : 0));
}

/** Commander takes the `--` of `--out -- CMD` for the value, and `--out "$UNSET"` would write here. */
export function refuseMissingValues(command: PlainCommand): void {
  for (const option of command.options) {
    const value = command.getOptionValue(option.attributeName());
    if (value === "--" || value === "") command.error(`error: option '${option.flags}' argument missing`);
  }
}

/** Commander's, where a command's help can end in examples. */
export class Command extends PlainCommand {
  override createCommand(name?: string): Command {
    return new Command(name);
  }

  examples(...lines: string[]): this {
    return this.addHelpText("after", `\nExamples:\n${lines.map((line) => `  faultscene ${line}`).join("\n")}`);
  }
}
