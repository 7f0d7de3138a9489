/** The kernel and the Python code that a Triton error's traceback names. */
import type { Description, LogLine } from "../../logs/rule.js";
import { tracebackIn } from "../../logs/traceback.js";
import type { Frame } from "../../model/common.js";

const IN_TRITON = /[\\/]triton[\\/](?:compiler|runtime|backends|language)[\\/]/;

function kernelOf(frames: Frame[]): string | undefined {
  const outermost = frames.findIndex(
    ({ file = "" }, at) => !IN_TRITON.test(file) && IN_TRITON.test(frames[at - 1]?.file ?? ""),
  );
  const caller = frames[outermost];
  // Triton 2 generates each kernel's launcher from a string.
  if (caller?.file === "<string>") return caller.function;
  return (
    /^(?:[\w, ]+ = |return )?(?:[\w.]+\.)?(\w+)\[.*(?:\]\(|\(|,)/
      .exec(caller?.source ?? "")?.[1]
      ?.replace(/^(?:kernel|fn)$/, "") || undefined
  );
}

/** For an exception that ends these lines. */
export function launchSite(before: LogLine[]): Pick<Description, "kernel" | "process"> {
  const frames = tracebackIn(before);
  const name = kernelOf(frames);
  const stack = frames.filter(({ file = "" }) => !IN_TRITON.test(file) && file !== "<string>");
  return { ...(name && { kernel: { name } }), ...(stack.length > 0 && { process: { stack } }) };
}

/** The stage that was running, by the back end's function in the traceback: "ttgir". */
export function stageIn(text: string): string | undefined {
  return [...text.matchAll(/, in make_(ttir|ttgir|llir|ptx|cubin|amdgcn|hsaco)$/gm)].at(-1)?.[1];
}
