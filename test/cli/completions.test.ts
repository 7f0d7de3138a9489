import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { faultscene, scratch } from "../support/cli.js";
import { describeWith, tool } from "../support/needs.js";

const CASES = [
  ["bun", ["bundle"]],
  ["bundle --sh", ["--share"]],
  ["bundle --share ", ["code", "data", "minimal", "symbols"]],
  ["run --level d", ["detail"]],
  ["completions f", ["fish"]],
  ["run -- python --lev", []],
] as const;

/** A folder that holds only the script, as `script`. */
function folderWithScript(shell: string): string {
  const folder = scratch();
  writeFileSync(join(folder, "script"), faultscene(["completions", shell]).stdout);
  return folder;
}

function offers(shell: string, args: string[], cwd: string): string[] {
  const output = execFileSync(shell, args, { cwd, encoding: "utf8", env: { PATH: process.env.PATH, HOME: scratch() } });
  return [...new Set(output.match(/^[\w-]+/gm))].sort();
}

describeWith({ bash: tool("bash") }, "bash", ({ bash }) => {
  const COMPLETE = `. ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _faultscene; printf '%s\\n' "\${COMPREPLY[@]}"`;
  test.each(CASES)("completes %s", (line, expected) => {
    const words = ["faultscene", ...line.split(" ")];
    expect(offers(bash, ["-c", COMPLETE, "bash", ...words], folderWithScript("bash"))).toEqual(expected);
  });
});

describeWith({ fish: tool("fish") }, "fish", ({ fish }) => {
  test.each(CASES)("completes %s", (line, expected) => {
    const complete = `function faultscene; end; source script; complete -C 'faultscene ${line}'`;
    expect(offers(fish, ["--no-config", "-c", complete], folderWithScript("fish"))).toEqual(expected);
  });
});

describeWith({ zsh: tool("zsh") }, "zsh", ({ zsh }) => {
  // zsh completes only in its line editor, so this types the line and a tab into a second zsh.
  const TYPE = `zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell 'autoload compinit; compinit -Du; . ./script; show() { print -r -- $BUFFER >line; exit }; zle -N show; bindkey "^T" show; print READY$?'
    zpty -r shell seen '*READY0*'; zpty -w -n shell "faultscene $1"$'\\t\\C-t'; zpty -r shell >/dev/null; cat line`;
  test.each([
    ["bun", "bundle"],
    ["bundle --sh", "bundle --share="],
    ["run --level d", "run --level detail"],
    ["explain scr", "explain script"],
  ])("completes %s", (line, expected) => {
    const typed = execFileSync(zsh, ["-fc", TYPE, "zsh", line], { cwd: folderWithScript("zsh"), timeout: 60_000 });
    expect(typed.toString().trim()).toBe(`faultscene ${expected}`);
  });
});
