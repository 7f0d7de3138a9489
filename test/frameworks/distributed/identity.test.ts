import { expect, it } from "vitest";
import { jobIdentity } from "../../../src/frameworks/distributed/identity.js";

it.each([
  ["no launcher", {}, {}],
  ["torchrun", { RANK: "0", TORCHELASTIC_RUN_ID: "none" }, { rank: 0 }],
  [
    "torchrun under srun",
    { RANK: "9", SLURM_PROCID: "1", SLURM_STEP_ID: "0", SLURM_JOB_ID: "77" },
    { rank: 9, job: "77" },
  ],
  ["srun", { SLURM_PROCID: "1", SLURM_STEP_ID: "0", SLURM_JOB_ID: "77" }, { rank: 1, job: "77" }],
  ["a batch script", { SLURM_PROCID: "0", SLURM_JOB_ID: "77" }, { job: "77" }],
  ["Open MPI", { OMPI_COMM_WORLD_RANK: "2", PMIX_NAMESPACE: "881" }, { rank: 2, job: "881" }],
  ["Kubernetes", { JOB_COMPLETION_INDEX: "3", JOB_NAME: "t", KUBERNETES_SERVICE_HOST: "k" }, { rank: 3, job: "t" }],
  ["a pod that is told its node", { NODE_NAME: "gpu7", KUBERNETES_SERVICE_HOST: "k" }, { host: "gpu7" }],
  ["Jenkins", { JOB_NAME: "nightly", NODE_NAME: "built-in" }, {}],
  ["a rank that is none", { RANK: "-1", PMI_RANK: "4" }, { rank: 4 }],
])("knows rank and job under %s", (_, env, expected) => {
  expect(jobIdentity(env)).toEqual(expected);
});
