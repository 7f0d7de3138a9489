/** A kernel that needs more of something than the chip has. */
import { functionName } from "../../formats/demangle.js";
import { wasSurvived } from "../../logs/quote.js";
import type { Description, LogMatch, LogRule } from "../../logs/rule.js";
import { TRACEBACK_LINES } from "../../logs/traceback.js";
import { formatBytes } from "../../util/units.js";
import { launchSite } from "../triton/launch-site.js";
import { type Shortage, settingsIn, whatWouldFit } from "../triton/tiling.js";

/** What a Triton kernel lacks when it is loaded, and what would fit. */
export function describeShortage(resource: string, shortage: Shortage, kernel = "a Triton kernel"): Description {
  const { required, available, settings } = shortage;
  const amount = (count: number) =>
    resource === "shared memory" ? `${count} bytes (${formatBytes(count)})` : `${count} columns`;
  if (resource === "threads") {
    const warps = 2 ** Math.floor(Math.log2(available / (required / (settings.num_warps ?? required / 32))));
    return {
      summary: `${kernel} needs ${required} threads in a block, and with its registers the GPU allows ${available}`,
      advice: [
        settings.num_warps
          ? `num_warps=${warps} (now ${settings.num_warps}) would fit.`
          : `Divide \`num_warps\` by ${2 ** Math.ceil(Math.log2(required / available))}.`,
      ],
    };
  }
  const fits = whatWouldFit(shortage);
  return {
    summary: `${kernel} needs ${amount(required)} of ${resource}, and the GPU allows ${amount(available)}`,
    advice: [
      ...fits,
      ...(settings.num_stages
        ? []
        : ["A lower `num_stages` also needs less: each stage holds a copy of a loop's tiles."]),
    ],
  };
}

export const OUT_OF_RESOURCES =
  /out of resource: (?<resource>shared memory|tensor memory|threads|(?<kernel>\w+)),? Required: (?<required>\d{1,12}),? Hardware limit: ?(?<available>\d{1,12})/;

function tritonShortage({ groups, before, line }: LogMatch): Description {
  const site = groups.kernel ? { kernel: { name: groups.kernel } } : launchSite(before);
  const settings = settingsIn([...before.slice(-TRACEBACK_LINES / 2), line].map(({ text }) => text).join("\n"));
  const shortage = { required: Number(groups.required), available: Number(groups.available), settings };
  const resource = groups.kernel ? "shared memory" : (groups.resource ?? "");
  // An autotuner passes over the configurations that do not fit.
  const isSkipped = wasSurvived(line) || /Autotuning failed with|Ignoring this choice/.test(line.text);
  return {
    ...site,
    ...describeShortage(resource, shortage, site.kernel && `\`${site.kernel.name}\``),
    ...(isSkipped && { role: "noise" }),
  };
}

function staticShortage({ groups }: LogMatch): Description {
  const [required, available] = [Number(groups.required), Number(groups.available)];
  const name = groups.symbol && functionName(groups.symbol);
  return {
    ...(name && { kernel: { name } }),
    summary: `${name ? `\`${name}\`` : "a kernel"} declares ${required} bytes of shared memory, and the limit is ${available}`,
    advice: whatWouldFit({ required, available, settings: {} }),
  };
}

export const limitRules: LogRule[] = [
  {
    id: "compilers/out-of-resources",
    vendor: "none",
    category: "launch-config",
    role: "cause",
    triggers: ["out of resource: "],
    pattern: OUT_OF_RESOURCES,
    summary: "",
    advice: [],
    source: "Triton, python/triton/runtime/errors.py; PyTorch, torch/_inductor/runtime/triton_heuristics.py",
    context: { before: TRACEBACK_LINES },
    describe: tritonShortage,
  },
  {
    id: "compilers/ptxas-shared-memory",
    vendor: "nvidia",
    category: "compile-error",
    role: "cause",
    precedence: 1,
    triggers: ["uses too much shared data"],
    pattern:
      /function '(?<symbol>[^']+)' uses too much shared data \((?<required>0x[0-9a-f]{1,12}) bytes.*?(?<available>0x[0-9a-f]{1,12}) max/,
    summary: "",
    advice: [],
    source: "ptxas 13; CUDA C++ Programming Guide, Shared Memory",
    describe(match) {
      const { advice = [], ...shortage } = staticShortage(match);
      const dynamic =
        "More than 48 KiB must be dynamic: `extern __shared__`, with `cudaFuncAttributeMaxDynamicSharedMemorySize` set.";
      return { ...shortage, compiler: { name: "ptxas" }, advice: [...advice, dynamic] };
    },
  },
  {
    id: "compilers/amdgpu-local-memory",
    vendor: "amd",
    category: "compile-error",
    role: "cause",
    precedence: 1,
    triggers: ["local memory ("],
    pattern:
      /local memory \((?<required>\d{1,12})\) exceeds limit \((?<available>\d{1,12})\)(?: in (?:function )?'(?<symbol>[^']+)')?/,
    summary: "",
    advice: [],
    source: "LLVM, lib/Target/AMDGPU/AMDGPUAsmPrinter.cpp",
    describe: staticShortage,
  },
  {
    id: "compilers/amdgpu-stack",
    vendor: "amd",
    category: "compile-error",
    role: "cause",
    triggers: ["stack frame size ("],
    pattern:
      /error: .*stack frame size \((?<required>\d+)\) exceeds limit \((?<available>\d+)\) in (?:function )?'(?<kernel>[^']+)'(?!.*\[-W)/,
    summary: "`{kernel}` needs {required} bytes of stack for each thread, and the limit is {available}",
    advice: ["Values that do not fit the registers are spilled to the stack. Use smaller blocks, or more warps."],
    source: "LLVM, lib/Target/AMDGPU/AMDGPUAsmPrinter.cpp",
  },
];
