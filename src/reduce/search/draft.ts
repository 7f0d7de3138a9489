import type { Edit, Token } from "../tokens.js";

/** A name outweighs a keyword, so that trading a type for `int` counts as progress and the reverse does not. */
function weightOf(tokens: Token[] | undefined): number {
  return tokens?.reduce((sum, token) => sum + (token.kind === "name" ? 3 : 2), 0) ?? 0;
}

/** Tokens with some edits made. Indexes stay those of the original, so the rest of a pass's edits still apply. */
export class Draft {
  constructor(
    private readonly original: Token[],
    private readonly removed = new Uint8Array(original.length),
    private readonly inserted = new Map<number, Token[]>(),
    readonly saved = 0,
  ) {}

  /** `undefined` if the edit changes nothing, or would replace something that has since changed. */
  with(edit: Edit): Draft | undefined {
    const removed = this.removed.slice();
    const inserted = new Map(this.inserted);
    let [saved, changed] = [this.saved, false];
    for (const { from, to, insert } of edit) {
      const gone = removed.subarray(from, to);
      if (insert && gone.includes(1)) {
        if (gone.includes(0) || this.inserted.has(from)) return undefined;
        continue;
      }
      for (let at = from; at < to && at < removed.length; at++) {
        saved += removed[at] ? weightOf(inserted.get(at)) : this.original[at]?.kind === "name" ? 3 : 2;
        changed = inserted.delete(at) || !removed[at] || changed;
        removed[at] = 1;
      }
      if (insert) inserted.set(from, insert);
      saved -= weightOf(insert);
    }
    return changed ? new Draft(this.original, removed, inserted, saved) : undefined;
  }

  get tokens(): Token[] {
    const { original, removed, inserted } = this;
    const firstEdit = removed.indexOf(1);
    if (firstEdit < 0) return original;
    const tokens = original.slice(0, firstEdit);
    for (let at = firstEdit; at < original.length; at++) {
      const token = original[at];
      if (token && !removed[at]) tokens.push(token);
      else if (inserted.size > 0) for (const added of inserted.get(at) ?? []) tokens.push(added);
    }
    return tokens;
  }
}
