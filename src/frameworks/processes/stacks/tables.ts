/** Stacks as a finding's tables. */
import type { Frame, Table } from "../../../model/common.js";
import { tableOf } from "../../../model/facts.js";
import { joined } from "../../../util/words.js";
import type { NativeFrame, Thread } from "./file.js";

/** Past this the interpreter's own frames repeat, and the Python stack says more. */
const INTERPRETER = /^(?:_?PyEval_Eval|_PyObject_MakeTpCall$|_?PyObject_(?:Vector)?[cC]all)/;

export const fileAndLine = ({ file, line }: Frame = {}): string => joined([file, line?.toString()], ":");

/** As a report has them: a frame with no name is known by its library. */
export function nativeFrames({ native }: Thread): Frame[] {
  const end = native.findIndex(
    (frame, at) => at > 0 && (INTERPRETER.test(frame.function ?? "") || frame.library?.startsWith("libffi")),
  );
  return native.slice(0, end < 0 ? undefined : end).map(({ library, ...frame }: NativeFrame) => ({
    ...frame,
    function: frame.function ?? (library && `${library}+${frame.pc ?? "?"}`),
  }));
}

export function stackTable(title: string, thread: Thread, python: Frame[] = thread.python): Table[] {
  const native = nativeFrames(thread).map((frame, at) => [
    frame.function ?? frame.pc ?? "",
    fileAndLine(frame) || (thread.native[at]?.library ?? ""),
  ]);
  const rows = [...native, ...python.map((frame) => [frame.function ?? "", fileAndLine(frame)])];
  return tableOf(title, ["function", "in"], rows);
}
