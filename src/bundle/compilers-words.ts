/** What a compiler that crashed said of its own source. It holds nothing of the user's, and maintainers search for it. */
import type { Finding } from "../model/report.js";

const OWN_WORDS = new RegExp(
  [
    /(?<![^\s/\\])[\w+-]+\.\w+:\d+: (?:(?!\.\w+:\d+: ).)*?Assertion [`'].*' failed/,
    /Assertion failed: .*, file /,
    /assertion `.*` failed at \S+/,
    /(?<=UNREACHABLE executed at \S*?)[\w+-]+\.\w+:\d+/,
    /(?<=internal compiler error:? )in \S+, at [\w./-]+:\d+/,
    /PLEASE submit a bug report to https:\/\/(?:github\.com\/llvm\/llvm-project\/issues|bugs\.llvm\.org)\/ /,
    /Pipeline failed while executing \[.*` on '(?:builtin|func|gpu|llvm|tt)\.\w+' operation/,
    /reproducer generated at `std::errs, please share the reproducer above with Triton project\.`/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

export function compilersWords({ category, summary, evidence, consequences }: Finding): string[] {
  if (category !== "compiler-crash") return [];
  const lines = [...evidence, ...consequences.flatMap((each) => each.evidence ?? [])].map(({ text }) => text);
  return [summary, ...lines].flatMap((text) => text.match(OWN_WORDS) ?? []);
}
