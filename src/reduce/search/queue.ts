import type { Edit } from "../tokens.js";
import type { Draft } from "./draft.js";

export interface Trial {
  draft: Draft;
  edits: Edit[];
}

/** The edits of a pass that are still to be tried, and the draft that holds those that were kept. */
export class Queue {
  readonly #done: Set<Edit>;
  #next = 0;

  constructor(
    private readonly edits: Edit[],
    public draft: Draft,
    private readonly mustShrink: boolean,
    done: Iterable<Edit> = [],
    readonly rejected: Edit[] = [],
  ) {
    this.#done = new Set(done);
  }

  copy(): Queue {
    return new Queue(this.edits, this.draft, this.mustShrink, this.#done, [...this.rejected]);
  }

  get isDone(): boolean {
    return this.#front(1).length === 0;
  }

  #apply(draft: Draft, edit: Edit): Draft | undefined {
    const next = draft.with(edit);
    return next && (!this.mustShrink || next.saved > draft.saved) ? next : undefined;
  }

  /** The first edits that still apply, each made alone. */
  #front(count: number): Trial[] {
    const front: Trial[] = [];
    for (let at = this.#next; at < this.edits.length && front.length < count; at++) {
      const edit = this.edits[at] ?? [];
      const draft = this.#done.has(edit) ? undefined : this.#apply(this.draft, edit);
      if (draft) front.push({ draft, edits: [edit] });
      else if (front.length === 0) this.#next = at + 1;
    }
    return front;
  }

  /** The next trials, each assuming that those before it fail: `size` edits, half as many, and so on, then each alone. */
  plan(size: number, count: number): Trial[] {
    const singles = this.#front(Math.max(size, count));
    const groups: Trial[] = [];
    for (let take = Math.min(size, singles.length); take > 1 && groups.length < count; take >>= 1) {
      const edits = singles.slice(0, take).flatMap((trial) => trial.edits);
      groups.push({ edits, draft: edits.reduce((draft, edit) => this.#apply(draft, edit) ?? draft, this.draft) });
    }
    return [...groups, ...singles].slice(0, count);
  }

  accept({ draft, edits }: Trial): void {
    this.draft = draft;
    for (const edit of edits) this.#done.add(edit);
  }

  /** An edit that failed alone is not tried again. One that failed in a group is. */
  reject({ edits }: Trial): void {
    const [edit, other] = edits;
    if (!edit || other) return;
    this.#done.add(edit);
    this.rejected.push(edit);
  }
}
