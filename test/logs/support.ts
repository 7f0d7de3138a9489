import { explain, findingsInLog } from "../../src/explain/explain.js";
import { memorySource } from "../../src/formats/bytes.js";
import { folderOf } from "../support/cli.js";

export const sourceOf = (content: string | Buffer) => memorySource(Buffer.from(content), "job.log");
export const findingsIn = (...lines: string[]) => findingsInLog(sourceOf(lines.join("\n")));

export const reportOn = (...lines: string[]) => explain([folderOf({ log: lines.join("\n") })]);

export const PACKAGES = "/venv/lib/python3.12/site-packages";

/** Of an exception that nothing caught, raised through these files. */
export const traceback = (error: string, ...files: string[]) =>
  [
    'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()',
    ...files.map((file) => `  File "${file}", line 3, in call\n    return inner()`),
    error,
  ].join("\n");

export const ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered";

export const assertLine = (thread: number) =>
  `/src/Loss.cu:250: nll_loss_kernel: block: [3,0,0], thread: [${thread},0,0] Assertion \`t >= 0 && t < n_classes\` failed.`;

export const timeoutLine = (rank: number, clock = "06:30:00.1") =>
  `[rank${rank}]:[E1225 ${clock} ProcessGroupNCCL.cpp:629] [Rank ${rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=88, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 600031 milliseconds before timing out.`;

export const xidLine = (xid: number, text: string, pci = "0000:3b:00") =>
  `[ 1200.000100] NVRM: Xid (PCI:${pci}): ${xid}, pid=77, name=python, ${text}`;

/** What a healthy job of 64 ranks prints, with the near misses that real ones have. */
export function healthyOutput(lines: number): string[] {
  const forms = [
    (step: number) => `[rank${step % 64}]: step ${step}: loss ${(9 / (step + 1)).toFixed(4)}, CUDA memory 61.2 GiB`,
    (step: number) => `\r ${step % 100}%|\u2588\u2588  | ${step}/50000 [00:10<01:00, 9.1it/s]`,
    (step: number) => `\x1b[36m(Worker pid=${4000 + (step % 64)})\x1b[0m INFO 12-25 06:00:00 [loggers.py:12] 3 reqs`,
    () => "node1:40:41 [0] misc/ibvwrap.cc:63 NCCL WARN Failed to open libibverbs.so[.1]",
    () => "node1:40:41 [0] NCCL INFO NET/Plugin : libnccl-net.so: cannot open shared object file: No such file",
    () =>
      "W tensorflow/dso_loader.cc:64] Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: cannot open shared object file",
    () => "UserWarning: Plan failed with a cudnnException: cudnn_status: CUDNN_STATUS_NOT_SUPPORTED",
    () => "wandb: /opt/cuda/run.sh: invalid argument, using the default",
    () => '    if "CUDA out of memory" in str(error):',
  ];
  return Array.from({ length: lines }, (_, step) => forms[step % 200 < forms.length ? step % 200 : step % 3]!(step));
}
