import type { Edit, Token } from "../tokens.js";

/** An edit of more places than this is seldom proposed twice, and is not remembered. */
const MAX_SPLICES = 64;

/** The edits that have failed, keyed by the tokens that they touch, since indexes shift as other edits are made. */
export class FailedEdits {
  readonly #numbers = new WeakMap<Token, number>();
  readonly #keys = new Set<string>();
  #count = 0;

  #numberOf(token: Token | undefined): number {
    if (!token) return 0;
    if (!this.#numbers.has(token)) this.#numbers.set(token, ++this.#count);
    return this.#numbers.get(token) ?? 0;
  }

  #keyOf(tokens: Token[], edit: Edit): string {
    const parts = edit.map(({ from, to, insert = [] }) => {
      const ends = [tokens[from], tokens[to - 1]].map((token) => this.#numberOf(token));
      return [...ends, ...insert.map(({ text }) => text)].join(" ");
    });
    return parts.join("\n");
  }

  add(tokens: Token[], edit: Edit): void {
    if (edit.length <= MAX_SPLICES) this.#keys.add(this.#keyOf(tokens, edit));
  }

  has(tokens: Token[], edit: Edit): boolean {
    return edit.length <= MAX_SPLICES && this.#keys.has(this.#keyOf(tokens, edit));
  }
}
