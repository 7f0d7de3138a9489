/** Keeps the folders of a path only where they are known to be public. */
import type { Vocabulary } from "./vocabulary.js";
import { wordsOf } from "./vocabulary.js";

const PART = String.raw`[\p{L}\d_.+@%=~-]+`;
/** After a root or a placeholder, or else with two folders and an extension: `a/b` may be a division. */
const PATH = new RegExp(
  String.raw`(?<![\p{L}\d_.+@%=~/\\-])(?:(?:<path>|<host>|(?<![)\]>]))(?:[\\/]${PART}){2,64}|(?:${PART}[\\/]){2,64}${PART}\.[A-Za-z]\w*)`,
  "gu",
);
/** Between quotes a path may have spaces. */
const QUOTED_PATH = /(?<=(['"`]))(?:~?\/|[A-Z]:\\)[^'"`\n:;=]{1,1000}[\\/][^'"`\n\\/]{1,255}(?=\1)/g;
/** All that follows a bucket or a private host is its owner's. */
const IN_URL = /(?<=:\/\/(?:<token>@)?<(?:host|address)>(?::\d{1,5})?)(?:\/[^\s/'"`<>]+)+(?=\/)/g;

/** So that the patterns for folders, which stop at a space, take the whole of a quoted path. */
export function withFoldersJoined(text: string): string {
  return text.replace(QUOTED_PATH, (path) => (/ [/-]/.test(path) ? path : joinFolders(path)));
}

export function joinFolders(path: string): string {
  const folder = /^(.*?)(?:[\\/](?:site|dist)-packages[\\/].*|[\\/][^\\/]*)$/.exec(path)?.[1] ?? "";
  return folder.replace(/[^\w\\/.:~<>-]/g, "_") + path.slice(folder.length);
}

export class FolderFilter {
  constructor(private readonly vocabulary: Vocabulary) {}

  text(text: string): string {
    return text.replace(IN_URL, "/<path>").replace(PATH, (path) => this.path(path));
  }

  /** From the first folder that is not public to the last, they become one `<path>`. */
  path(path: string): string {
    const parts = path.split(/(?<=[\\/])/);
    const isPrivate = (part: string, at: number) =>
      at < parts.length - 1 && !wordsOf(part).every((word) => this.vocabulary.hasPartsOf(word));
    const [first, last] = [parts.findIndex(isPrivate), parts.findLastIndex(isPrivate)];
    if (first < 0) return path;
    const start = parts.slice(0, first).join("");
    return `${/-packages[\\/]|^\/(?:usr|opt)\//.test(start) ? start : ""}<path>/${parts.slice(last + 1).join("")}`;
  }
}
