/** What moves a job's data besides NCCL: UCX under MPI, and NVSHMEM. */
import type { LogRule } from "../../../logs/rule.js";
import { FIND_THE_DEAD_PEER } from "./collectives.js";

export const transportRules: LogRule[] = [
  {
    id: "jobs/ucx-retries",
    vendor: "none",
    category: "communication",
    role: "aftermath",
    followsAnyExit: true,
    triggers: ["Transport retry count exceeded on"],
    pattern: /exceeded on (?<port>[\w:]+)/,
    summary: "a peer stopped answering on {port}",
    advice: [FIND_THE_DEAD_PEER],
    source: "openucx/ucx, src/uct/ib/mlx5/ib_mlx5_log.c",
  },
  {
    id: "jobs/nvshmem",
    vendor: "nvidia",
    category: "communication",
    role: "aftermath",
    triggers: ["nvshmem initialization failed", "nvshmem detect topo failed", "nvshmem setup connections failed"],
    pattern: /./,
    summary: "NVSHMEM could not set up its transports",
    advice: [
      "Run with NVSHMEM_DEBUG=INFO. Check that `nvidia_peermem` is loaded, and NVSHMEM_HCA_LIST and NVSHMEM_IB_GID_INDEX against `ibstat`.",
    ],
    source: "NVIDIA/nvshmem, src/host/init/init.cu",
  },
];
