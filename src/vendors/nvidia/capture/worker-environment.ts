/** The environment in which a process of ours loads the program's driver, and sees its GPUs. */
import { variablesIn } from "../../../scene/variables.js";
import type { HeldRecord } from "./held.js";

/** The last two find the driver's cache of compiled PTX. */
const DRIVER_VARIABLES = ["CUDA_DEVICE_ORDER", "CUDA_MPS_PIPE_DIRECTORY", "LD_LIBRARY_PATH", "CUDA_CACHE_PATH", "HOME"];

export const deviceId = (uuid: string): string => uuid.replace(/(.{8})(.{4})(.{4})(.{4})/, "GPU-$1-$2-$3-$4-");

/** GPUs are named by UUID, since CUDA_VISIBLE_DEVICES may have changed after the driver read it. */
export function workerEnvironment({ environment, devices }: HeldRecord, only?: number): NodeJS.ProcessEnv {
  const env = variablesIn(environment);
  const visible = devices.filter((_, at) => (only ?? at) === at).map(deviceId);
  // The UUID that the probe is given for a MIG instance is that of its whole GPU.
  const isMig = env.CUDA_VISIBLE_DEVICES?.includes("MIG-");
  return {
    ...Object.fromEntries(DRIVER_VARIABLES.map((name) => [name, env[name]])),
    CUDA_VISIBLE_DEVICES: isMig || visible.length === 0 ? env.CUDA_VISIBLE_DEVICES : visible.join(),
  };
}
