/** The manual's pages, and the code that they show. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import MarkdownIt from "markdown-it";
import { ROOT } from "../support/cli.js";

export interface Block {
  page: string;
  line: number;
  language: string;
  /** From a fence such as "sh needs=gpu": why the block cannot run here. */
  needs?: string;
  text: string;
}

const markdownIn = (folder: string) =>
  readdirSync(join(ROOT, folder)).flatMap((name) => (name.endsWith(".md") ? join(folder, name) : []));

export const PAGES = [...markdownIn("."), ...markdownIn("docs")];

export const tokensOf = (page: string) => new MarkdownIt().parse(readFileSync(join(ROOT, page), "utf8"), {});

export const inlineTokensOf = (page: string) => tokensOf(page).flatMap(({ children }) => children ?? []);

export const BLOCKS: Block[] = PAGES.flatMap((page) =>
  tokensOf(page)
    .filter(({ type }) => type === "fence")
    .map(({ info, content, map }) => ({
      page,
      line: map![0] + 1,
      language: info.split(" ")[0],
      needs: /needs=(\S+)/.exec(info)?.[1],
      text: content,
    })),
);

export const commandsOf = ({ text }: Block) => text.replaceAll("\\\n", "").split("\n").filter(Boolean);
