/** C, C++, CUDA and HIP as tokens. Comments and line markers do not survive it. */
import type { Token, TokenOrigin } from "../tokens.js";

const TYPE_WORDS = words(`void bool char short int long float double signed unsigned auto wchar_t char8_t char16_t
  char32_t __int128 _Bool _Complex _Float16 __fp16 __bf16 __float128 __signed__ __complex__`);

const KEYWORDS = new Set([
  ...TYPE_WORDS,
  ...words(`alignas alignof and asm break case catch class co_await co_return co_yield concept const const_cast consteval
    constexpr constinit continue decltype default delete do dynamic_cast else enum explicit export extern false final for
    friend goto if inline mutable namespace new noexcept not nullptr operator or override private protected public
    register reinterpret_cast requires restrict return sizeof static static_assert static_cast struct switch template
    this thread_local throw true try typedef typeid typename typeof union using virtual volatile while _Alignas _Alignof
    _Atomic _BitInt _ExtInt _Generic _Noreturn _Static_assert _Thread_local __alignof __alignof__ __asm __asm__
    __attribute __attribute__ __const __decltype __declspec __extension__ __imag__ __inline __inline__ __real__
    __restrict __restrict__ __thread __typeof __typeof__ __volatile __volatile__ __global__ __device__ __host__
    __shared__ __constant__`),
]);

export function words(list: string): Set<string> {
  return new Set(list.split(/\s+/));
}

// `>>` is two tokens, since it usually closes two template argument lists.
const LEXEME = new RegExp(
  [
    /(?<space>(?:[^\S\n]|\\\r?\n|\/\/.*|\/\*[\s\S]*?(?:\*\/|$))+)/,
    /(?<string>(?:u8|[uUL])?(?:R"(?<fence>[^\s(]{0,16})\([\s\S]*?\)\k<fence>"|"(?:[^"\\\n]|\\[\s\S])*"|'(?:[^'\\\n]|\\.)+'))/,
    /(?<number>\.?\d(?:[eEpP][-+]|'?\w|\.)*)/,
    /(?<name>[\w$\u0080-\uffff]+)/,
    /<<<|<=>|<<=|>>=|->\*|\.\.\.|::|->|\+\+|--|<<|&&|\|\||##|\.\*|[-+*/%&|^<>=!]=|[\s\S]/,
  ]
    .map((part) => part.source)
    .join("|"),
  "y",
);
const LINE_MARKER = /#[ \t]*(?:line[ \t]+)?\d+(?:[ \t]+"(?<file>(?:[^"\\\n]|\\.)*)"(?<flags>.*))?/y;

const MARKER_FLAGS = { enter: "1", leave: "2", system: "3" };

function kindOf(match: RegExpExecArray): Token["kind"] {
  if (match.groups?.name) return KEYWORDS.has(match[0]) ? "keyword" : "name";
  if (match.groups?.number) return "number";
  return match.groups?.string ? "string" : "mark";
}

/** Follows the preprocessor's line markers, to tell whose text comes next. */
class Includes {
  origin: TokenOrigin = "main";
  #depth = 0;

  follow({ groups: { file, flags = "" } = {} }: RegExpExecArray): void {
    if (flags.includes(MARKER_FLAGS.enter)) this.#depth++;
    if (flags.includes(MARKER_FLAGS.leave)) this.#depth--;
    if (file === undefined) return;
    const header = flags.includes(MARKER_FLAGS.system) ? "system" : "header";
    this.origin = this.#depth > 0 ? header : "main";
  }
}

export function tokenize(text: string): Token[] {
  const tokens: Token[] = [];
  const includes = new Includes();
  let glued = false;
  let line: "blank" | "directive" | "code" = "blank";
  const push = (text: string, kind: Token["kind"]) =>
    tokens.push({ text, kind, origin: includes.origin, glued, line: 0 });
  for (let at = 0, match = matchAt(LEXEME, text, 0); match; match = matchAt(LEXEME, text, at)) {
    const startsDirective: boolean = line === "blank" && match[0] === "#";
    const marker = startsDirective ? matchAt(LINE_MARKER, text, at) : null;
    at += (marker ?? match)[0].length;
    if (marker) {
      includes.follow(marker);
    } else if (match[0] === "\n") {
      if (line === "directive") push("\n", "mark");
      glued = false;
      line = "blank";
    } else if (match.groups?.space) {
      glued = false;
    } else {
      push(startsDirective ? "\n#" : match[0], kindOf(match));
      glued = true;
      if (line === "blank") line = startsDirective ? "directive" : "code";
    }
  }
  if (line === "directive") push("\n", "mark");
  return tokens;
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}
