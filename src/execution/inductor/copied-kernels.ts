/** Inductor compiles a copy of each Triton kernel that a graph launches, so its lines are those of a generated file. */
import type { Frame } from "../../model/common.js";
import { isGeneratedFrame } from "../../model/frames.js";
import { agreed } from "../matching.js";
import type { TritonSource } from "../python-file.js";
import type { KernelDefinition } from "./calls.js";

/** The function of that name whose text is the copy's, down to the frame's line. The copy's name may have a number. */
export function originalFrame(frame: Frame, { lines }: KernelDefinition, sources: TritonSource[]): Frame | undefined {
  const before = isGeneratedFrame(frame) ? lines.slice(0, frame.line ?? 0) : [];
  const start = before.findLastIndex((line) => line.startsWith("def "));
  const [definition = "", ...body] = start < 0 ? [] : before.slice(start);
  const copied = /^def (\w+)/.exec(definition)?.[1];
  const originals = sources.filter(({ name, text }) => {
    const own = text.split("\n").slice(1);
    const isNamed = name === copied || name === copied?.replace(/_\d+$/, "");
    return isNamed && body.every((line, at) => line.trim() === own[at]?.trim());
  });
  const place = agreed(originals, ({ file, line }) => ({ file, line: line + body.length }));
  return place && { ...frame, ...place };
}
