/** Copies the fields that a level allows, by their classes. A field with no class is never copied. */
import { allows } from "../model/bundle.js";
import { ShareLevel } from "../model/common.js";
import { type Class, DECLARED_PARTS, Declared, Field, type Fields } from "./classes.js";

/** One plain value of a report or a manifest. */
export interface Leaf {
  field: Field;
  value: unknown;
  released: boolean;
  /** It is part of a fact or a table. */
  isListed: boolean;
}

/** Sees every value, released or not. What it returns for a released one goes into the copy. */
export type Visitor = (leaf: Leaf) => unknown;

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

export function select(value: object, fields: Fields, level: ShareLevel, visit: Visitor): unknown {
  return new Selection(level, visit).of(value, fields);
}

class Selection {
  constructor(
    readonly level: ShareLevel,
    readonly visit: Visitor,
    readonly declared?: { share?: ShareLevel },
    readonly isFromLog = false,
  ) {}

  /** `undefined` when nothing of it is released. */
  of(value: unknown, its: Class): unknown {
    if (Array.isArray(value)) return this.#list(value, its);
    const unclassified = (name: string): Field => new Field(`the unclassified field ${name}`, undefined, "fixed");
    if (its instanceof Field) {
      if (!isRecord(value)) return this.#leaf(value, its);
      // A value that has grown fields of its own does not pass its class on, except to a table of variables.
      return this.#object(value, (name) =>
        its.kind === "verbatim" && its.needs === "data" ? its : unclassified(name),
      );
    }
    if (!isRecord(value)) return undefined;
    if (its instanceof Declared) {
      const share = ShareLevel.options.find((level) => level === value.share);
      return new Selection(this.level, this.visit, { share }, this.isFromLog).of(value, its.fields);
    }
    if (value.basis === "log" && !this.isFromLog)
      return new Selection(this.level, this.visit, undefined, true).of(value, its);
    return this.#object(value, (name) => (Object.hasOwn(its, name) && its[name]) || unclassified(name));
  }

  #leaf(value: unknown, own: Field): unknown {
    if (value === undefined) return undefined;
    const share = this.declared?.share;
    const kind = own.kind !== "fact" ? own.kind : this.isFromLog && share === "minimal" ? "prose" : "public";
    const field = this.declared && own.needs ? new Field(DECLARED_PARTS[share ?? "data"], share, kind) : own;
    const released = field.needs !== undefined && allows(this.level, field.needs);
    const result = this.visit({ field, value, released, isListed: this.declared !== undefined });
    if (released) return result;
    return allows(this.level, "symbols") ? field.placeholder : undefined;
  }

  #object(value: Record<string, unknown>, classOf: (name: string) => Class): unknown {
    const entries = Object.entries(value).map(([name, item]) => [name, this.of(item, classOf(name))] as const);
    const isEmpty = (item: unknown): boolean => item === undefined || (Array.isArray(item) && item.length === 0);
    if (entries.every(([, item]) => isEmpty(item))) return undefined;
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
  }

  #list(items: unknown[], its: Class): unknown {
    const copies = items.map((item) => this.of(item, its));
    if (items.length > 0 && copies.every((copy) => copy === undefined)) return undefined;
    // Other fields refer to arguments and frames by position.
    return its instanceof Declared ? copies.filter(Boolean) : copies.map((copy) => copy ?? {});
  }
}
