/** Which rank of which job a process is, by what its launcher put in its environment. */
import type { Process } from "../../model/common.js";

/** Innermost launcher first: under `srun torchrun`, Slurm numbers the hosts and torchrun the workers. */
const RANK_VARIABLES = [
  "RANK", // torchrun, DeepSpeed, Ray Train, Kubeflow
  "OMPI_COMM_WORLD_RANK",
  "MV2_COMM_WORLD_RANK",
  "PMI_RANK", // MPICH, Intel MPI
  "PMIX_RANK",
  "PALS_RANKID", // Cray
  "SLURM_PROCID",
  "JOB_COMPLETION_INDEX", // a Kubernetes indexed Job
];

/** Outermost first, since the scheduler's id is the one that people know. */
const JOB_VARIABLES = [
  "SLURM_JOB_ID",
  "PBS_JOBID",
  "LSB_JOBID",
  "JOB_NAME", // Kubernetes sets none of its own; a pod gets this one through the downward API
  "RAY_JOB_ID",
  "TORCHELASTIC_RUN_ID",
  "PMIX_NAMESPACE",
  "OMPI_MCA_ess_base_jobid",
  "PMI_JOBID",
];

/** All that `jobIdentity` reads. */
export const IDENTITY_VARIABLES = [...RANK_VARIABLES, ...JOB_VARIABLES, "SLURM_STEP_ID", "KUBERNETES_SERVICE_HOST"];

export function jobIdentity(env: Readonly<Record<string, string | undefined>>): Pick<Process, "rank" | "job"> {
  const ignored = new Set([
    // A batch script has SLURM_PROCID=0 too, though it is no rank.
    env.SLURM_STEP_ID === undefined && "SLURM_PROCID",
    // Jenkins uses the same name for something else.
    env.KUBERNETES_SERVICE_HOST === undefined && "JOB_NAME",
    env.TORCHELASTIC_RUN_ID === "none" && "TORCHELASTIC_RUN_ID",
  ]);
  const values = (names: string[]) => names.flatMap((name) => (ignored.has(name) ? [] : env[name] || []));
  const rank = values(RANK_VARIABLES).find((value) => /^\d{1,9}$/.test(value));
  const [job] = values(JOB_VARIABLES);
  return { ...(rank && { rank: Number(rank) }), ...(job && { job }) };
}
