import { expect, test } from "vitest";
import { withoutRewrittenFrames } from "../../src/execution/compiled-frames.js";

const torch = (file: string) => ({ file: `/venv/site-packages/torch/${file}`, line: 1 });
const own = (line: number) => ({ file: "train.py", line });
const ownLines = (stack) =>
  withoutRewrittenFrames(stack).flatMap(({ file, line }) => (file === "train.py" ? line : []));

test("the frame that torch.compile rewrote gives way to its caller", () => {
  const wrapper = torch("_dynamo/eval_frame.py");
  expect(ownLines([torch("_functorch/aot_autograd.py"), wrapper, own(48), wrapper, own(55)])).toEqual([55]);
  expect(ownLines([torch("optim/adam.py"), wrapper, own(20)])).toEqual([20]);
});
