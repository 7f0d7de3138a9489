/** What each receiving project asks of a bug report, from its issue form or its page on reporting bugs. */
import type { Project } from "../../model/bundle.js";
import type { Finding } from "../../model/report.js";

export interface IssueForm {
  problemHeading(finding?: Finding): string;
  /** Asks for what only the sender knows. */
  reproduce: string;
  questions?: string;
  environmentHeading: string;
  environmentRequest?: string;
}

const SMALLEST_PROGRAM = "Add the smallest program that shows the fault.";

function scaleHeading(finding?: Finding): string {
  if (finding?.category === "missing-api") return "Missing API";
  if (finding?.category === "compiler-crash") return "Compiler crash";
  const onDevice = ["memory-fault", "misaligned-address", "illegal-instruction", "device-assert", "trap", "hang"];
  return onDevice.includes(finding?.category ?? "") ? "GPU crash" : "Something else";
}

const TRITON: IssueForm = {
  problemHeading: () => "Describe the bug",
  reproduce: "Add a short, complete example: the kernel, the code that launches it, and the imports.",
  environmentHeading: "Environment details",
};

export const ISSUE_FORMS: Record<Project, IssueForm> = {
  scale: {
    problemHeading: scaleHeading,
    reproduce: SMALLEST_PROGRAM,
    questions: "### Does the program work with NVIDIA's compiler?\n\n- [ ] Yes\n- [ ] No\n- [ ] Not tried",
    environmentHeading: "System",
    environmentRequest: "Add the output of `scalediag` and `scale_bugreport`, unless it is attached.",
  },
  "triton-ascend": {
    ...TRITON,
    environmentRequest:
      "Add the NPU model and the versions of triton-ascend, CANN and torch_npu, unless they are above.",
  },
  triton: { ...TRITON, environmentRequest: "Add the GPU and the version of Triton, unless they are above." },
  pytorch: {
    problemHeading: () => "🐛 Describe the bug",
    reproduce: "Add a short example that runs on its own, imports included.",
    environmentHeading: "Versions",
    environmentRequest: "Add the output of `python -m torch.utils.collect_env`.",
  },
  llvm: {
    problemHeading: () => "Crash",
    reproduce: "Attach a reduced test case and its script. `faultscene reduce` makes both, with your names taken out.",
    environmentHeading: "Version",
    environmentRequest: "Say where this build of LLVM came from: a release, a distribution, a vendor or Git.",
  },
  generic: { problemHeading: () => "What happened", reproduce: SMALLEST_PROGRAM, environmentHeading: "Environment" },
};

/** The project that a finding points to. A package that is merely installed does not count. */
export function projectOf(finding: Finding | undefined): Project {
  if (!finding) return "generic";
  const { vendor, kernel, compiler, environment, cause, causes = [], facts = [], consequences } = finding;
  // What the program and its tools said, and none of our own sentences.
  const quoted = [finding, ...consequences].map(({ evidence }) => evidence);
  const frames = [finding.stack, finding.process, finding.launches];
  const told = JSON.stringify([kernel, compiler, quoted, frames, finding.arguments, facts.map(({ value }) => value)]);
  // A compiler that crashes says whose it is, and SCALE may only be installed beside it.
  const installed = finding.category === "compiler-crash" ? "" : JSON.stringify(environment);
  const isScale = /\bSCALE\b|(?:RED)?SCALE_[A-Z]|redscale|amdhsa-scale/.test(told + installed);
  if ((isScale && vendor !== "ascend") || [cause, ...causes].some((each) => each?.kind === "api-gap")) return "scale";
  if (vendor === "ascend" && /triton|bishengir/i.test(told)) return "triton-ascend";
  if (compiler?.name === "Triton" && finding.category === "compiler-crash") return "triton";
  if (compiler) return /clang|llvm|mlir|^(?:llc|opt|(?:ld\.)?lld|hipcc)/i.test(compiler.name) ? "llvm" : "generic";
  return kernel?.language !== "triton" && /\b(?:py)?torch\b|\bc10::|\bat::native|\baten\b/i.test(told)
    ? "pytorch"
    : "generic";
}
