/** A reduced compiler crash, as a maintainer would paste it into a terminal. */
import { BUNDLE_PATHS, type SharedReduction } from "../../model/bundle.js";
import { shellQuote } from "../../util/shell.js";
import { blocks, code, fenced, folded, sentence } from "./text.js";

const MAX_SOURCE_LENGTH = 8000;
const MAX_OUTPUT_LENGTH = 12_000;
/** GitHub's names for them. */
const LANGUAGES: [string, RegExp][] = [
  ["c", /\.[ci]$/],
  ["llvm", /\.(?:ll|llir)$/],
  ["mlir", /\.(?:mlir|tt\w+|source)$/],
  ["cpp", /\.(?:cc|cpp|cxx|ii|cui?|hipi?)$/],
];

export function reductionBlock({ command, files, checkedBy, doubt }: SharedReduction): string {
  const [source, , output, ...helpers] = files;
  const attached = (name: string) => code(`${BUNDLE_PATHS.reduced}/${name}`);
  const language = LANGUAGES.find(([, pattern]) => pattern.test(source?.name ?? ""))?.[0];
  const printed = output?.text.trimEnd() ?? "";
  const cut = printed.length > MAX_OUTPUT_LENGTH ? ["…"] : [];
  return blocks(
    source &&
      (source.text.length > MAX_SOURCE_LENGTH
        ? `The source is ${attached(source.name)} in the attached bundle.`
        : blocks(`${code(source.name)}:`, fenced([source.text.trimEnd()], language))),
    command && fenced([command.map(shellQuote).join(" ")], "sh"),
    ...helpers.map(({ name }) => `The command needs ${attached(name)} from the attached bundle.`),
    checkedBy && sentence(`${checkedBy} accepts this source.`),
    doubt && sentence(doubt),
    printed && folded("What the compiler prints", fenced([printed.slice(0, MAX_OUTPUT_LENGTH), ...cut])),
  );
}
