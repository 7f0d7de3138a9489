/** Replaces every name, string and number that the crash does not need, and lists those that it does. */
import type { KeptText } from "../model/compiler.js";
import type { Search } from "./search/search.js";
import { type Edit, occurrences, type Pass, replaceWith, single, type Token } from "./tokens.js";

/** IR names keep their sigil. */
const SIGIL = /^[%@!#^$]/;
const NUMBER = /^(?<value>0[xX][\da-fA-F']+|[\d'.]+(?:[eE][-+]?\d+)?)(?<suffix>.*)$/;
const STRING = /^(?<prefix>\w*?)R?(?<quote>["'])(?<body>[\s\S]*).$/;

const isOriginal = (token: Token | undefined) => token !== undefined && !token.invented;

/** The places of each text of a kind that is still the user's. */
function originals(tokens: Token[], kind: Token["kind"]): [string, number[]][] {
  return [...occurrences(tokens, kind)].filter(([, places]) => places.some((at) => isOriginal(tokens[at])));
}

function rewrite(tokens: Token[], places: number[], text: string): Edit {
  return places.map((at) => replaceWith(tokens, single(at), text, tokens[at]?.kind ?? "name"));
}

/** a … z, a1 … z1, and so on. */
function* freshNames(taken: Set<string>): Generator<string, never> {
  for (let count = 0; ; count++) {
    const name = String.fromCharCode(97 + (count % 26)) + (Math.floor(count / 26) || "");
    if (!taken.has(name)) yield name;
  }
}

/** How likely it is that the compiler knows this name, so that renaming fails. */
function risk(tokens: Token[], [text, places]: [string, number[]]): number {
  const isBuiltIn = /^__(?:builtin|atomic|sync|nvvm|is_|has_|ATOMIC)|^\W?\w+\./.test(text);
  const isAttribute = places.some(
    (at) =>
      /^(?:__attribute__|\[|\n#|pragma)$/.test(tokens[at - 2]?.text ?? "") || tokens[at - 3]?.text === "__attribute__",
  );
  return isBuiltIn || isAttribute ? 2 : Number(places.some((at) => tokens[at]?.origin === "system"));
}

const names: Pass = {
  name: "renaming",
  grouping: "together",
  edits(tokens) {
    const fresh = freshNames(new Set(tokens.map(({ text }) => text.replace(SIGIL, ""))));
    return originals(tokens, "name")
      .map((entry) => ({
        entry,
        risk: risk(tokens, entry),
        name: (SIGIL.exec(entry[0])?.[0] ?? "") + fresh.next().value,
      }))
      .sort((a, b) => a.risk - b.risk)
      .map(({ entry: [, places], name }) => rewrite(tokens, places, name));
  },
};

/** Replacements for a number, the least revealing first. */
function plainNumbers(text: string): string[] {
  if (/^\d$/.test(text)) return [];
  if (/^\d+x\d*[a-z]/.test(text) && !text.startsWith("0x")) return [text.replace(/\d+(?=x)/g, "16")];
  const { value = "1", suffix = "" } = NUMBER.exec(text)?.groups ?? {};
  const ending = /^[uUlLfF]*$/.test(suffix) ? suffix : "";
  if (!/^0[xX]/.test(value) && /[.eE]/.test(value)) return ["1.0", "0.0", "2.0", "0.1"].map((plain) => plain + ending);
  const bits = Math.min(Math.floor(Math.log2(Math.max(Number(value.replaceAll("'", "")) || 1, 1))), 64);
  const near = [bits, bits + 1].map((power) => 2n ** BigInt(power));
  return [1, 0, 2, 3, 8, ...near, ...near.map((round) => round - 1n)].map((plain) => plain + ending);
}

function plainStrings(text: string): string[] {
  const { prefix = "", quote = '"', body = "" } = STRING.exec(text)?.groups ?? {};
  const length = body.replace(/\\(?:[\dA-F]{2}|.)/g, "_").length;
  return [quote === "'" ? "a" : "", "a", "a".repeat(length)].map((plain) => prefix + quote + plain + quote);
}

const MOST_STAND_INS = 9;

/** As in `tt.pointer_range = 32`. Another value may crash too, but the front end would never write it. */
function isSetting(tokens: Token[], at: number): boolean {
  const [name, sign] = [tokens[at - 2], tokens[at - 1]];
  return (
    sign?.text === "=" && isOriginal(name) && /^"?\w+\.\w/.test(name?.text ?? "") && isRound(tokens[at]?.text ?? "")
  );
}

/** A power of two, which gives little away. */
export function isRound(text: string): boolean {
  return /^\d{1,15}$/.test(text) && Number.isInteger(Math.log2(Number(text)));
}

/** Tries each literal's stand-in of this rank: in all its places at once, or in each alone. */
function literals(rank: number, everywhere: boolean): Pass {
  return {
    name: "blanking strings and numbers",
    grouping: "together",
    edits: (tokens) =>
      (["string", "number"] as const).flatMap((kind) =>
        originals(tokens, kind).flatMap(([text, all]) => {
          const places = all.filter((at) => !isSetting(tokens, at));
          const plain = (kind === "string" ? plainStrings : plainNumbers)(text)[rank];
          if (plain === undefined || places.length < (everywhere ? 1 : 2)) return [];
          return (everywhere ? [places] : places.map((at) => [at])).map((some) => rewrite(tokens, some, plain));
        }),
      ),
  };
}

/** Cuts statements, then words, out of the strings that had to stay, such as inline assembly. */
const shorterStrings: Pass = {
  name: "shortening strings",
  grouping: "alone",
  edits: (tokens) =>
    tokens.flatMap((token, at) => {
      if (token.kind !== "string" || !isOriginal(token)) return [];
      const cuts = [/[^"]+?(?:;|\\n|\\0A)/g, /[^\s",]+[\s,]*/g].flatMap((piece) => [...token.text.matchAll(piece)]);
      return cuts.map(({ index, 0: cut }) => {
        const text = token.text.slice(0, index) + token.text.slice(index + cut.length);
        return [{ ...single(at), insert: [{ ...token, text }] }];
      });
    }),
};

export async function scrub(search: Search): Promise<void> {
  await search.sweep(names);
  for (const everywhere of [true, false]) {
    for (let rank = 0; rank < MOST_STAND_INS; rank++) await search.sweep(literals(rank, everywhere));
  }
  while (await search.sweep(shorterStrings));
}

/** The original text that is left, apart from keywords, punctuation and single digits. */
export function keptText(tokens: Token[]): KeptText[] {
  return (["name", "string", "number"] as const).flatMap((kind) =>
    originals(tokens, kind).flatMap(([text]) => (/^\d$/.test(text) ? [] : [{ kind, text }])),
  );
}
