import { closeSync, openSync, rmSync, writeFileSync } from "node:fs";

const MAX_NAME_LENGTH = 160;

/** A tensor's name, which may come from anyone, as one harmless part of a path. */
export function fileNameFor(name: string): string {
  const plain = name.replaceAll("/", ".").replace(/[^\w.+=-]+/g, "_");
  return plain.replace(/^[.-]+/, "").slice(0, MAX_NAME_LENGTH) || "tensor";
}

/** Writes a new private file, whole or not at all. */
export function writePieces(path: string, pieces: Iterable<Uint8Array>): void {
  const descriptor = openSync(path, "wx", 0o600);
  try {
    for (const piece of pieces) writeFileSync(descriptor, piece);
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  } finally {
    closeSync(descriptor);
  }
}
