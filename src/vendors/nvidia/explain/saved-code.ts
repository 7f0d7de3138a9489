/** The code of a launch that no core holds. */
import type { FaultInputs } from "../../../execution/fault-inputs.js";
import { earlierCodePath, type Launch } from "../../../execution/record.js";
import { Cubin } from "../isa/cubin.js";
import { cubinsIn } from "../isa/fat-binary.js";

export function savedCode({ scene, record }: FaultInputs, launch: Launch): Cubin | undefined {
  const file = launch.module && scene?.files.find(({ path }) => path === earlierCodePath(launch.module?.id ?? 0));
  const sm = record?.history()?.smOf(launch);
  if (!file || sm === undefined) return undefined;
  for (const image of cubinsIn(file.source, sm)) {
    const cubin = Cubin.plain(image);
    if (cubin.kernels.some(({ name }) => name === launch.symbol)) return cubin;
  }
  return undefined;
}
