/**
 * Writes assets/public-words.txt: `npx tsx scripts/public-words.ts PATH...`, given folders of public Python packages and
 * public programs and libraries. It takes the words of their messages and of ours, and the names of their modules.
 * With no path, it adds our own new words to the list.
 */
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";

const LIST = "assets/public-words.txt";
const MAX_LENGTH = 40;
const LITERAL = /"((?:[^"\\\n]|\\.)*)"|`((?:[^`\\]|\\.)*)`/g;
/** Tests and examples hold made-up names. */
const NOT_MESSAGES = /(?:^|\/)(?:tests?|testing|examples?|idlelib|turtledemo|lib2to3|site-packages|__pycache__)\//;

const counts = new Map<string, number>();

/** A word must come twice, unless it is `certain`. That leaves out slips, and most of a program's private names. */
function add(text: string, certain = false): void {
  for (const word of text.replace(/\\[a-z]|%[\d.l]*[a-z]/g, " ").match(/\w+/g) ?? []) {
    if (word.length > MAX_LENGTH || /^\d/.test(word)) continue;
    const weight = certain ? 2 : /_|\d|[a-z][A-Z]/.test(word) ? 0.4 : 1;
    counts.set(word.toLowerCase(), (counts.get(word.toLowerCase()) ?? 0) + weight);
  }
}

function filesIn(folder: string, extension: string): string[] {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  return names.filter((name) => name.endsWith(extension) && !NOT_MESSAGES.test(name));
}

function addPackage(folder: string): void {
  for (const name of filesIn(folder, ".py")) {
    const source = readFileSync(join(folder, name), "utf8");
    add(`${basename(folder)} ${name.replace(/[^/]*$/, "")}`, true);
    add(source.match(/(?<=^class )\w+(?:Error|Exception|Warning|Failed|Interrupt)\b/gm)?.join(" ") ?? "", true);
    for (const statement of source.match(/\b(?:raise|warn\w*|error|assert)\b.*(?:\n\s+f?".*)*/g) ?? []) {
      for (const [, text = ""] of statement.matchAll(LITERAL)) add(text.replace(/\{[^}]*\}/g, " "));
    }
  }
}

function addProgram(file: string): void {
  // Without --data, debugging sections are read too.
  const strings = execFileSync("strings", ["--data", "-n", "12", file], { encoding: "latin1", maxBuffer: 1 << 30 });
  for (const line of new Set(strings.split("\n"))) {
    if (line.length < 300 && /[a-z]{3} [a-z]{2,} [a-z]{2}/i.test(line)) add(line);
  }
}

for (const name of filesIn("src", ".ts")) {
  const source = readFileSync(join("src", name), "utf8").replace(/^\s*(?:import |\/\/|\/?\*).*/gm, "");
  for (const [, plain, template] of source.matchAll(LITERAL))
    add(plain ?? template?.replace(/\$\{[\w.()]*\}/g, " ") ?? "", true);
}
const paths = process.argv.slice(2);
if (paths.length === 0) add(readFileSync(LIST, "utf8"), true);
for (const path of paths) (statSync(path).isDirectory() ? addPackage : addProgram)(path);
const words = [...counts].flatMap(([word, count]) => (count >= 2 ? word : [])).sort();
writeFileSync(LIST, `${words.join("\n")}\n`);
