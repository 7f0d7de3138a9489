/** Advice that several of AMD's rules give. */
import { RECORDING_ADVICE } from "../../../model/advice.js";
export const RECORD_A_SCENE = RECORDING_ADVICE.amd;

export const REPORTED_LATE =
  "Kernels run asynchronously, so the traceback shows the next call that checked for errors, unless AMD_SERIALIZE_KERNEL=3 was set.";

export const CHECK_THE_OVERRIDE =
  "If HSA_OVERRIDE_GFX_VERSION is set, the GPU may be running another GPU's code: try a build for its own target.";

export const NOT_THE_HARDWARE =
  'Despite the words "hardware exception", this is how a failed assert, a bounds check or `abort()` in a kernel ends.';

export const CHECK_THE_LAUNCH =
  "Check the grid and block sizes: none may be 0, and a block holds at most 1024 threads.";

export const FEWER_REGISTERS = "Launch smaller blocks, or give the kernel `__launch_bounds__` for the size in use.";

export const FREE_SOME_MEMORY =
  "Lower the batch size, sequence length or cache size, and look in `rocm-smi --showpids` for other processes on that GPU.";

export const BUILD_FOR_THIS_GPU =
  "Install a build that has code for this GPU (`rocminfo | grep gfx`), or rebuild with that target in GPU_TARGETS or PYTORCH_ROCM_ARCH. Hide an integrated GPU with HIP_VISIBLE_DEVICES.";

export const CHECK_THE_INSTALL = "`faultscene doctor` compares the driver, the GPUs and the installed packages.";

export const READ_THE_KERNEL_LOG = "Read the driver's own account on that host: `sudo dmesg | faultscene explain -`.";

export const DRAIN_THE_NODE =
  "This points at the hardware, not the program: drain the node, and read the error counts with `amd-smi metric --ecc`.";

export const AFTER_A_HANG =
  "A kernel that never ends does this, and so do driver and firmware bugs. If different programs hang the GPU, update the kernel and linux-firmware.";
