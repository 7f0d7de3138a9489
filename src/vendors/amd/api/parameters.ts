/** One parameter of a C prototype. */
export interface Parameter {
  /** An array is given as a pointer. */
  type: string;
  name: string;
}

export function parseParameter(text: string): Parameter {
  const [, type = text, name = "", array] = /^(.*[ *])(\w+)(\[\w*\])?$/.exec(text) ?? [];
  return { type: type.trim() + (array ? "*" : ""), name };
}

/** "cuComplex" for `const cuComplex* const*`. */
export function baseType({ type }: Parameter): string {
  return type.replace(/\bconst\b|\*/g, "").trim();
}
