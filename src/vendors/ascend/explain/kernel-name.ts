import { functionName } from "../../../formats/demangle.js";
import type { Kernel } from "../../../model/kernel.js";
import type { AiCoreFault } from "../dump/fault.js";

const NAMES = [
  // <Op>_<hash>[_high_performance]_<tiling key>, and the older te_<op>_<hash>
  /^(.+?)_[0-9a-f]{16,}(?:_|$)/,
  // a graph's node, after its session, graph and position
  /^-?\d+_\d+_\d+_(?:trans_)?(.+?)(?:_\d+)?$/,
  // Triton and Ascend C kernels, with their tiling key and the half of a mixed kernel
  /^(.+?)(?:_\d+)?(?:_mix_ai[cv])?$/,
];

/** "GatherV3" for "GatherV3_9e31943a1a48bf81ddff1fc6379e0be3_high_performance_10330". */
export function shortName(symbol: string): string {
  return functionName(NAMES.map((pattern) => pattern.exec(symbol)?.[1]).find(Boolean) ?? symbol);
}

export function kernelOf(fault: AiCoreFault): Kernel | undefined {
  const { alias, node, operator, blocks } = fault;
  const symbol = fault.kernel ?? alias;
  const name = symbol ? shortName(symbol) : node;
  if (!name) return undefined;
  // An eager call is logged as "aclnnIndexSelect_0_L0".
  const call = operator?.replace(/_\d+_L\d$/, "") ?? node;
  return {
    name,
    ...(symbol && { symbol }),
    ...(call && call !== name && { operator: call }),
    ...(blocks && { grid: [blocks, 1, 1] }),
  };
}
