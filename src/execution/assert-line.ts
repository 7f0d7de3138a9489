import { bareName } from "../formats/demangle.js";
import type { Frame } from "../model/common.js";
import type { FaultInputs } from "./fault-inputs.js";

/** An assert prints its own file and line, which a kernel with no line information cannot give. */
export function withAssertLine({ scene, logFindings }: FaultInputs, stack: Frame[]): Frame[] {
  const [innermost, ...callers] = stack;
  const [logged, ...others] = logFindings.filter(({ category }) => category === "device-assert");
  const [place] = logged?.stack ?? [];
  // Only a scene's log is known to be of the same run, and it may hold other processes' asserts too.
  if (!scene || others.length > 0 || !place?.line || !innermost || innermost.line !== undefined) return stack;
  const { file, line, function: name } = place;
  const isKernel = name !== undefined && bareName(name) === bareName(innermost.function);
  return isKernel ? [{ ...innermost, file, line }, ...callers] : [{ ...place, inlined: true }, ...stack];
}
