/** The keys and connection strings of known providers, by Secretlint's rules. */
import { rules } from "@secretlint/secretlint-rule-preset-recommend";

type Rule = (typeof rules)[number];
type Context = Parameters<Rule["create"]>[0];
type Source = Parameters<NonNullable<ReturnType<Rule["create"]>["file"]>>[0];

/** These read files, obey comments, or report more or less than the secret. secrets.ts has their kinds. */
const LEFT_OUT = /-(?:gcp|filter-comments|aws|privatekey|basicauth)$/;
/** A binary file has millions of shorter strings. */
const MIN_LENGTH = 20;

let found: (readonly [number, number])[] = [];
// Secretlint's own runner is asynchronous and made for whole files. A rule needs only these two of it.
const context = {
  createTranslator: () => () => "",
  report: ({ range }: { range: [number, number] }) => found.push(range),
};
const scanners = rules
  .filter(({ meta }) => !LEFT_OUT.test(meta.id))
  .map((rule) => rule.create(context as unknown as Context, {}));

/** The start and end of each. */
export function providersKeysIn(content: string): (readonly [number, number])[] {
  found = [];
  if (content.length >= MIN_LENGTH) for (const scanner of scanners) scanner.file?.({ content } as Source);
  return found;
}
