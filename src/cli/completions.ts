/** Completion scripts, made from the commands themselves so that they cannot fall behind. */
import type { Command, Option } from "commander";
import { shellQuote } from "../util/shell.js";

export type Shell = "bash" | "zsh" | "fish";

interface Completable {
  name: string;
  summary: string;
  options: Option[];
  /** The words that its argument may be. Without them, it is a file. */
  words?: string[];
}

export function completionScript(program: Command, shell: Shell): string {
  const help = program.createHelp();
  const commands = help.visibleCommands(program).map((command) => ({
    name: command.name(),
    summary: help.subcommandDescription(command),
    options: help.visibleOptions(command),
    words: command.registeredArguments[0]?.argChoices,
  }));
  return { bash, zsh, fish }[shell](commands);
}

const lines = (texts: string[], indent: string): string => texts.map((text) => indent + text).join("\n");

function bash(commands: Completable[]): string {
  const offer = (pattern: string, words: string[]): string => `${pattern}) words=${shellQuote(words.join(" "))} ;;`;
  const cases = commands.flatMap(({ name, options, words }) => [
    ...options.flatMap(({ long, argChoices }) => (argChoices ? offer(`"${name} ${long} "*`, argChoices) : [])),
    offer(
      `"${name} "*" -"*`,
      options.flatMap(({ long }) => long ?? []),
    ),
    ...(words ? [offer(`"${name} "*`, words)] : []),
  ]);
  return `_faultscene() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]} words= at
  COMPREPLY=()
  for ((at = 2; at < COMP_CWORD; at++)); do
    [ "\${COMP_WORDS[at]}" = -- ] || continue
    # The rest is another program's command line.
    [ "$at" = $((COMP_CWORD - 1)) ] && COMPREPLY=($(compgen -c -- "$current"))
    return 0
  done
  [ "$previous" = = ] && previous=\${COMP_WORDS[COMP_CWORD - 2]}
  case "\${COMP_WORDS[1]} $previous $current" in
${lines(cases, "    ")}
  esac
  [ "$COMP_CWORD" = 1 ] && words=${shellQuote([...commands.map(({ name }) => name), "--help", "--version"].join(" "))}
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _faultscene faultscene
`;
}

function zsh(commands: Completable[]): string {
  const describe = ({ long, description, required, argChoices }: Option): string => {
    const value = required ? `: :${argChoices ? `(${argChoices.join(" ")})` : "_files"}` : "";
    return `*${long}${required ? "=" : ""}[${description.replace(/[[\]:\\]/g, "\\$&")}]${value}`;
  };
  const cases = commands.map(({ name, options, words }) => {
    const rest = name === "run" ? "*:: :_normal" : `*: :${words ? `(${words.join(" ")})` : "_files"}`;
    return `${name}) _arguments -S ${[...options.map(describe), rest].map(shellQuote).join(" ")} ;;`;
  });
  return `#compdef faultscene
_faultscene() {
  local -a subcommands=(${commands.map(({ name, summary }) => shellQuote(`${name}:${summary}`)).join(" ")})
  if (( CURRENT == 2 )); then
    _describe command subcommands
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
${lines(cases, "    ")}
  esac
}
if [[ $funcstack[1] == _faultscene ]]; then _faultscene "$@"; else compdef _faultscene faultscene; fi
`;
}

function fish(commands: Completable[]): string {
  const quote = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;
  const rules = commands.flatMap(({ name, summary, options, words }) => {
    const within = `-n '__fish_seen_subcommand_from ${name}; and not contains -- -- (commandline -opc)'`;
    const offer = (choices: string[]): string => `-x -a ${quote(choices.join(" "))}`;
    return [
      `-n __fish_use_subcommand -f -a ${name} -d ${quote(summary)}`,
      ...options.map(({ long = "", description, required, argChoices }) => {
        const value = argChoices ? ` ${offer(argChoices)}` : required ? " -r" : "";
        return `${within} -l ${long.slice(2)}${value} -d ${quote(description)}`;
      }),
      ...(words ? [`${within} ${offer(words)}`] : []),
    ];
  });
  return `${lines(rules, "complete -c faultscene ")}\n`;
}
