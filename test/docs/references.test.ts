/** Every link in the manual leads somewhere, and every command and flag that it or `--help` names exists. */
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.js";
import { ROOT } from "../support/cli.js";
import { BLOCKS, commandsOf, inlineTokensOf, PAGES, tokensOf } from "./pages.js";

const program = createProgram();

function anchorsOf(page: string): string[] {
  const headings = tokensOf(page).filter((_, at, all) => all[at - 1]?.type === "heading_open");
  return headings.map(({ content }) =>
    content
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

/** The words of a `faultscene` command line that the program would not know. */
function unknownWords(line: string): string[] {
  const [, name, rest = ""] = /(?:^|\s)faultscene ([a-z]+)\b(.*)/.exec(line.replace(/(?: -- | #|\s[|&]).*/, "")) ?? [];
  if (!name || name === "help") return [];
  const command = program.commands.find((each) => each.name() === name);
  if (!command) return [name];
  return [...rest.matchAll(/(?<=[ [])(--[a-z-]+)(?:[ =]([a-z-]+))?/g)].flatMap(([words, flag, value]) => {
    const option = command.options.find(({ long }) => long === flag);
    const isKnown = flag === "--help" || (option && (!value || (option.argChoices?.includes(value) ?? true)));
    return isKnown ? [] : `${name} ${words}`;
  });
}

test("a wrong flag is noticed", () => {
  const lines = ["faultscene explian x", "faultscene run --levl x -- a --b", "faultscene bundle x --share all"];
  expect(lines.flatMap(unknownWords)).toEqual(["explian", "run --levl x", "bundle --share all"]);
});

test.each(PAGES)("%s names only commands and flags that exist", (page) => {
  const inBlocks = BLOCKS.filter((block) => block.page === page && block.language === "sh").flatMap(commandsOf);
  const inText = inlineTokensOf(page).flatMap(({ type, content }) => (type === "code_inline" ? content : []));
  expect([...inBlocks, ...inText].flatMap(unknownWords)).toEqual([]);
});

test.each(PAGES)("%s links only to what is there", (page) => {
  const targets = inlineTokensOf(page).flatMap((token) => token.attrGet("href") ?? token.attrGet("src") ?? []);
  const isBroken = (target: string) => {
    const [path, anchor] = target.split("#");
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, file)) || (anchor !== undefined && !anchorsOf(file).includes(anchor));
  };
  expect(targets.filter((target) => !/^https?:/.test(target)).filter(isBroken)).toEqual([]);
});

test("the examples of --help use only flags that exist", () => {
  let help = "";
  for (const command of program.commands) command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  const examples = help.split("\n").filter((line) => line.startsWith("  faultscene "));
  expect(examples.length).toBeGreaterThan(20);
  expect(examples.flatMap(unknownWords)).toEqual([]);
});
