import type { Frame } from "../model/common.js";

const DYNAMO_WRAPPER = /[\\/]torch[\\/]_dynamo[\\/]eval_frame\.py$/;
const COMPILED_GRAPH = /[\\/]torch[\\/](?:_functorch|_inductor)[\\/]/;

/**
 * `torch.compile` replaces a function's code with one call of the compiled graph, and gives that call the function's
 * first line. That is not where any kernel was launched, so the frame is left out and its caller stands.
 */
export function withoutRewrittenFrames(stack: Frame[]): Frame[] {
  return stack.filter(
    (_, at) => !(DYNAMO_WRAPPER.test(stack[at - 1]?.file ?? "") && COMPILED_GRAPH.test(stack[at - 2]?.file ?? "")),
  );
}
