/** What moves a job's data besides NCCL: UCX under MPI, NVSHMEM and DeepEP. */
import { isSourceCode, quote } from "../../../logs/quote.js";
import { rulesWith } from "../../../logs/rule.js";
import { FIND_THE_DEAD_PEER } from "./collectives.js";

export const transportRules = rulesWith({ vendor: "none", role: "aftermath" }, [
  {
    id: "jobs/ucx-retries",
    category: "communication",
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
    triggers: [
      "nvshmem initialization failed",
      "nvshmem detect topo failed",
      "nvshmem setup connections failed",
      "NVSHMEM API called before",
    ],
    summary: "NVSHMEM could not set up its transports",
    advice: [
      "Run with NVSHMEM_DEBUG=INFO. Check that `nvidia_peermem` is loaded, and NVSHMEM_HCA_LIST and NVSHMEM_IB_GID_INDEX against `ibstat`.",
    ],
    source: "NVIDIA/nvshmem, src/host/init/init.cu",
    context: { before: 40 },
    describe: (match) => ({
      evidence: quote(
        match,
        match.before.find(({ text }) => text.includes("non-zero status")),
      ),
    }),
  },
  {
    id: "jobs/deepep-timeout",
    category: "hang",
    triggers: ["DeepEP "],
    pattern:
      /DeepEP (?:error: (?:CPU recv )?timeout|timeout check failed|(?:dispatch|combine)\b[\w ()]{0,40} timeout[, ])/,
    summary: "DeepEP timed out, waiting for another rank's tokens",
    advice: [
      FIND_THE_DEAD_PEER,
      "If none died, check the RDMA links, and that DeepEP was built for the NVSHMEM that is installed.",
    ],
    source: "deepseek-ai/DeepEP, csrc/",
    describe: ({ line }) => (isSourceCode(line.text) ? undefined : {}),
  },
]);
