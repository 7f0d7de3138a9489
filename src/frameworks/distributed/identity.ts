/** Which rank of which job a process is, by its launcher's variables or its process group. */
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
export const IDENTITY_VARIABLES = [
  ...RANK_VARIABLES,
  ...JOB_VARIABLES,
  "SLURM_STEP_ID",
  "KUBERNETES_SERVICE_HOST",
  "NODE_NAME",
];

export function jobIdentity(env: Readonly<Record<string, string | undefined>>): Pick<Process, "rank" | "job" | "host"> {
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
  // A pod's own host name goes with the pod, and it is the node that may need draining.
  const host = env.KUBERNETES_SERVICE_HOST && env.NODE_NAME;
  return { ...(rank && { rank: Number(rank) }), ...(job && { job }), ...(host && { host }) };
}

/**
 * The rank by torch.distributed's own state, which outranks the environment: `mp.spawn` sets no variable, and under
 * Slurm its workers inherit their host's number. A group of one says nothing of the job.
 */
export function rankInGroup({
  processGroup,
}: {
  processGroup?: { rank: number; size: number };
}): Pick<Process, "rank"> {
  return processGroup && processGroup.size > 1 ? { rank: processGroup.rank } : {};
}

const RANK_IN_PATH = /.*(?:(?<![a-z])rank[-_.]?(\d{1,7})(?!\d)|\battempt_\d+\/(\d{1,4})\/std(?:out|err))/i;

/**
 * The ranks that the paths of a job's logs name, as `mpirun --output-filename` and `torchrun --log-dir` write them.
 * A LoRA has a rank too, so a name counts only beside one of rank 0.
 */
export function ranksInPaths(paths: string[]): Map<string, number> {
  const ranks = new Map<string, number>();
  for (const path of paths) {
    const [, named, local] = RANK_IN_PATH.exec(path) ?? [];
    if (named ?? local) ranks.set(path, Number(named ?? local));
  }
  const all = new Set(ranks.values());
  return all.has(0) && all.size > 1 ? ranks : new Map();
}
