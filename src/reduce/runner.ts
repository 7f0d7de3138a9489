/** Compiles one source after another with one command, by the fastest means that the compiler offers. */
import { extname } from "node:path";
import type { CompilerExit, SpawnSettings } from "../compilers/process.js";
import { C_FAMILY, OUTPUTS, without } from "../compilers/reproducer/command.js";
import { frontEndsOf } from "../compilers/reproducer/isolate.js";
import { type Reproducer, TRITON_REPLAY } from "../compilers/reproducer/reproducer.js";
import type { Workspace } from "../compilers/workspace.js";
import { type CheckpointPlan, Checkpoints } from "./checkpoints.js";

export class Runner {
  constructor(
    private readonly workspace: Workspace,
    /** Its text is the latest source that the search has kept, which the next ones will resemble. */
    readonly best: Reproducer,
    private readonly checkpoints?: Checkpoints,
  ) {}

  static paused(workspace: Workspace, best: Reproducer, plan: CheckpointPlan): Runner {
    return new Runner(workspace, best, workspace.forks ? new Checkpoints(workspace, best, plan) : undefined);
  }

  get endsEarly(): boolean {
    return this.checkpoints?.endsEarly === true;
  }

  async run(text: string, settings: Pick<SpawnSettings, "signal" | "giveUpOn">): Promise<CompilerExit> {
    const { command, file } = this.best;
    const outcome = await this.checkpoints?.run(text, settings);
    return outcome ?? this.workspace.runForked(command, [{ name: file, text }], settings);
  }
}

export interface FirstRun {
  runner: Runner;
  outcome: CompilerExit;
  /** For C and its family, the command's one front end. */
  job?: string[];
}

/** `undefined` if the source does not end as expected. Its headers are read only once, here, where that can be done. */
export async function firstRun(
  workspace: Workspace,
  { command, file, text }: Reproducer,
  plan: CheckpointPlan,
  signal: AbortSignal,
): Promise<FirstRun | undefined> {
  const jobs = C_FAMILY.test(extname(file))
    ? await frontEndsOf(command, (words) => workspace.runForked(words, [{ name: file, text: "" }], { signal }))
    : [];
  const [job] = jobs.length === 1 ? jobs : [];
  // After a crash GCC's driver compiles three more times, to see whether it recurs.
  const direct = job && job[1] !== "-cc1" ? [[...without(job, OUTPUTS), file, "-o", "out.s"]] : [];
  for (const each of [...direct, command]) {
    const best = { command: each, file, text };
    const runner =
      job || command.includes(TRITON_REPLAY) ? Runner.paused(workspace, best, plan) : new Runner(workspace, best);
    const outcome = await runner.run(text, { signal });
    signal.throwIfAborted();
    if (await plan.isExpected(outcome)) return { runner, outcome, job };
  }
  return undefined;
}
