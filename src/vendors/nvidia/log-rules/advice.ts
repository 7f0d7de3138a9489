/** Advice that several of NVIDIA's rules give. */
import { RECORDING_ADVICE } from "../../../model/advice.js";
export const RECORD_A_SCENE = RECORDING_ADVICE.nvidia;

export const REPORTED_LATE =
  "Kernels run asynchronously, so the traceback shows the next call that checked for errors, not the one that launched the faulting kernel (unless CUDA_LAUNCH_BLOCKING=1 was set).";

export const FIX_THE_CODE =
  "This points at the program, not the hardware. Suspect the GPU only if different programs fault on it alone; `faultscene group` shows that.";

export const DRAIN_THE_NODE =
  "This points at the hardware, not the program: drain the node, and save the output of `nvidia-bug-report.sh` before a reset or reboot.";

export const READ_THE_KERNEL_LOG = "Read the driver's own account on that host: `sudo dmesg | faultscene explain -`.";

export const CHECK_THE_INSTALL = "`faultscene doctor` compares the driver, the GPUs and the installed packages.";

export const FREE_SOME_MEMORY =
  "Lower the batch size, sequence length or cache size, and look in `nvidia-smi` for other processes on that GPU.";

export const BUILD_FOR_THIS_GPU =
  "Install a build that has code for this GPU (`nvidia-smi --query-gpu=compute_cap --format=csv`), or rebuild with that number in TORCH_CUDA_ARCH_LIST or CMAKE_CUDA_ARCHITECTURES.";

export const UPDATE_THE_DRIVER =
  "Update the driver, or install packages built for a CUDA version no newer than the one that `nvidia-smi` shows.";
