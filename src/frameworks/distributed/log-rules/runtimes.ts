/** What frameworks say of a device on any vendor. Most of these are last resorts, for what no vendor's rule knows. */
import { isSourceCode, wasSurvived } from "../../../logs/quote.js";
import { type Description, type LogMatch, type LogRule, rulesWith } from "../../../logs/rule.js";
import { raisedAt, TRACEBACK_LINES } from "../../../logs/traceback.js";

const RUN_DOCTOR = "`faultscene doctor` compares the driver, the devices and the installed packages.";
/** A process that was forked or is exiting gives these, and no call of its own was at fault. */
const NOT_A_REFUSAL = /^(?:no error|initialization error|driver shutting down)/;

const LAST_RESORT = {
  vendor: "none",
  role: "aftermath",
  precedence: -2,
  context: { before: TRACEBACK_LINES },
  describe: raised,
} satisfies Partial<LogRule>;

function raised({ line, before }: LogMatch): Description | undefined {
  if (isSourceCode(line.text)) return undefined;
  return { ...raisedAt(before), ...(wasSurvived(line) && { role: "warning" }) };
}

export const runtimeRules = rulesWith(LAST_RESORT, [
  {
    id: "jobs/refused-call",
    category: "launch-config",
    triggers: ["Error: CUDA error: ", "Error: HIP error: ", "Error: CUDA driver error: ", "Triton Error ["],
    pattern:
      /(?:Error: (?<runtime>CUDA|HIP)(?: driver)? error|Triton Error \[(?<backend>CUDA|HIP)\]): +(?:Code: \d+, Mess+age: )?(?<text>[a-zA-Z_][\w -]{3,100})/,
    summary: "",
    advice: ["Check the failing call's arguments, its shared memory, and which devices the process can see."],
    source: "pytorch/pytorch, c10/cuda/CUDAException.cpp; triton-lang/triton, each backend's driver.c",
    describe(match) {
      const { backend, runtime = backend, text = "" } = match.groups;
      const described = NOT_A_REFUSAL.test(text) ? undefined : raised(match);
      const vendor = runtime === "HIP" ? "amd" : "nvidia";
      return described && { ...described, vendor, summary: `a ${runtime} call was refused: ${text.trim()}` };
    },
  },
  {
    id: "jobs/no-such-device",
    category: "launch-config",
    triggers: ["device < num_gpus INTERNAL ASSERT"],
    summary: "the program asked for a GPU that it cannot see",
    advice: ["Set CUDA_VISIBLE_DEVICES before PyTorch is imported, and count devices from 0 within that list."],
    source: "pytorch/pytorch, aten/src/ATen/cuda/CUDAContext.cpp",
  },
  {
    id: "jobs/host-pointer",
    category: "launch-config",
    triggers: ["cannot be accessed from Triton"],
    pattern: /Pointer argument \(at (?<index>\d+)\) cannot be accessed/,
    summary: "argument {index} of a Triton kernel is not in the current device's memory",
    advice: ["Move that tensor to the device, and launch under `torch.cuda.device(tensor.device)`."],
    source: "triton-lang/triton, each backend's driver.py",
  },
  {
    id: "jobs/device-out-of-memory",
    category: "out-of-memory",
    triggers: [
      "XPU out of memory",
      "MUSA out of memory",
      "MPS backend out of memory",
      "OUT_OF_DEVICE_MEMORY",
      "ErrorOutOfDeviceMemory",
    ],
    summary: "the device is out of memory",
    advice: ["Lower the batch size, sequence length or cache size, and look for other processes on the device."],
    source: "PyTorch's allocators for other devices; Vulkan's VkResult; Level Zero's ze_result_t",
  },
  {
    id: "jobs/no-platform",
    category: "install",
    triggers: ["Error: Failed to infer device type"],
    summary: "vLLM found no accelerator that this build supports",
    advice: ["Check that the container was given its devices, and that the build is for their vendor.", RUN_DOCTOR],
    source: "vllm-project/vllm, vllm/config",
  },
  {
    id: "jobs/missing-operator",
    category: "install",
    triggers: ["'_OpNamespace' '"],
    pattern: /'_OpNamespace' '(?<library>(?!aten')\w+)' object has no attribute '(?<operator>\w+)'/,
    summary: "the compiled extension `{library}` did not load, or was built without `{operator}`",
    advice: ["Look above for a warning that it failed to import, and install its build for this PyTorch.", RUN_DOCTOR],
    source: "pytorch/pytorch, torch/_ops.py",
  },
]);
