/** The category of an error that no rule knows: what its component and its own plain words prove, or `unknown`. */
import type { Category } from "../../model/report.js";
import type { Component } from "./components.js";

/** These mean the same whoever says them. */
const STATED: [Category, RegExp][] = [
  [
    "out-of-memory",
    /out.?of.?(?:\w+.)?memory|\bOOM\b|(?:failed|unable|not able) to (?:allocate|\w*malloc)|(?:cannot|could not|can't) allocate|alloc(?:ation)?.fail(?:ed|ure)|memory allocation .{0,40}failed|(?:insufficient|not enough|no enough) (?:\w+ ){0,2}(?:memory|VRAM)|enough GPU RAM/i,
  ],
  ["misaligned-address", /misaligned.address|address.* not aligned/i],
  ["memory-fault", /illegal.(?:memory|address)|memory access fault|page fault|invalid __\w+__|address.* out of range/i],
  ["illegal-instruction", /illegal.(?:instruction (?!\(core)|opcode)/i],
  ["device-assert", /device-side assert|thread: \[[\d,]+\] Assertion/],
  ["hardware", /uncorrectable|fallen off the bus/i],
];
const BROKEN_INSTALL =
  /\b(?:Import|ModuleNotFound|PackageNotFound)Error|can(?:not|'t) (?:exec|open shared)|undefined symbol|DLL load|(?:not|n't) (?:been )?(?:installed|(?:compiled|buil[td]|linked) (?:with|for|against))|(?:failed|unable) to (?:load|find|locate|open|dlopen) .{0,40}(?:librar|\.so|\.dll|driver|toolkit|compiler|extension|plugin)|(?:not|n't) (?:find|load|locate) .{0,40}(?:librar|\.so|\.dll|driver|toolkit|compiler|install|nvcc|CUDA)|(?:librar\w+|\blib\w+|\.so[\d.]*|\.h|driver|toolkit|compiler|nvcc|\w_HOME)\W{1,3}(?:\w+ ){0,3}(?:(?:can)?not (?:be )?found|not set|No such file|file not found)|version.{0,60}(?:mismatch|not match|incompatible|too old|insufficient)|(?:mismatch|incompatible|different).{0,40}version|No CMAKE_\w+_COMPILER|PLATFORM_NOT_FOUND|Could not run '\S+' with arguments from the '(?:CUDA|HIP|NPU)' backend|Failed to create \w+ExecutionProvider|(?:without|no) (?:CUDA|GPU|ROCm|NPU) support|not enabled in this build|CPU-only|implemented or built|No such operator \w+::|cannot find -l\w|compile with USE_|is required to (?:load|build|compile)|support (?:has|is|was) (?:not )?(?:been )?(?:built|enabled|compiled)|(?:not able|unable) to use (?:the )?GPU|no kernel image|invalid device function|\bno (?:[\w-]+ ){0,3}(?:GPUs?|devices?|driver)\b.{0,20}(?:found|available|detected)|found no \w+ driver|(?:CUDA|GPU|NPU|ROCm|HIP) (?:is )?(?:not |un)available|(?:CUDA|GPU)\W+(?:\w+ ){0,3}not support.{0,30}on this (?:system|machine|platform)|is_available\(\) is False|(?:module '[\w.]+'|'_OpNamespace'.*) has no attribute|(?:please|try) (?:re)?install/i;
/** A tool that could not be started has refused nothing. A shell gives 127 for one that it cannot find, 32512 by `wait`. */
const TOOL_MISSING =
  /(?:not|n't|failed to|unable to) (?:invoke|run|execute|launch|find|get) \W?(?:ptxas|nvcc|nvlink|hipcc|ccec|bisheng)\b|(?:returned|exit (?:code|status):?) (?:127|32512)\b/i;
/** A question or a "maybe" is the program's guess at a cause, printed whatever the cause was. */
const GUESS =
  /(?<=^|[.:!?\]] |ERROR )[A-Z][\w '-]{0,120}\?(?= |$)|\b(?:[Mm]aybe|[Pp]erhaps|[Pp]ossibly|(?:may|might|could) be (?:caused by|due to|because))\b[\w ,'-]{0,120}/g;
/** The system refused a file or a process. Whoever passes that on has found nothing wrong with the code or the call. */
const SYSTEM_ERROR =
  /\[(?:Errno|WinError) \d+\]|No space left on device|Disk quota exceeded|Permission denied|Stale file handle|Read-only file system|Too many open files/;
/** The processors that run a GPU's firmware. No program can keep them from answering. */
const FIRMWARE = /\b(?:GSP|FSP|PMU|SMU|PSP|SEC2)\b|\b_?k(?:gsp|fsp)[A-Z]/;
const WRONG_RESULT = /(?:results?|outputs?) (?:do(?:es)? not|don't|doesn't) match (?:the )?(?:reference|expected|CPU)/i;
const NOT_FINITE = /\b(?:nan|NaN|NAN|[Nn]on-?finite|not finite)s?\b/;
const OF_TRAINING = /loss|grad|norm\b|logits|probabilit|tensor|output|diverg|coordinate|energy|^FloatingPointError/i;
/** A scaler of float16 gradients gives up when they overflow at every scale. */
const ALWAYS_OVERFLOWS = /loss scale .{0,20}minimum|minimum loss scale/i;
const TIMED_OUT = /\btimed?[ -]?out(?:\b|Error)|\bhang\b|\bhung\b|deadlock|\bstuck\b/i;
const RENDEZVOUS = /connect|socket|store|rendezvous|init/i;
const CRASHED =
  /\bICE\b|(?<!Code \d+: )internal (?:compiler )?error|Assertion|Check failed|RET_CHECK|UNREACHABLE|LLVM ERROR|error in backend|signal \d|SIG[A-Z]{3}|Segmentation|core dumped|verification failed|pass(?:Manager::run| pipeline)? failed|pass pipeline|failed to legalize|' op .*(?:dominate|operand #|result #)|^(?:Key|Index)Error/i;
const BUILD_FAILED = /(?:build|compilation) (?:has )?failed|failed to (?:build|compile)|error (?:building|compiling)/i;
const REFUSED =
  /\b(?:must|should|only|requires?|required|expect(?:ed|s)?|unsupported|(?:not|\w+n't) (?:yet |currently )?(?:support|implement|permit|allow)\w*|invalid|exceeds?|too (?:large|many|big|small)|\w+Too(?:Large|Many|Big|Small)\w*|mismatch|No (?:(?:available|suitable) kernel|(?:kernel|operator) found))\b|NotImplemented|_NOT_SUPPORTED|_INVALID_|BAD_PARAM|out of resource/i;

/** A failed check is a refusal only if it is about what a call was given, or stands in a library of kernels. */
const CHECKS_ARGUMENTS =
  /(?:Assertion|ASSERT|Check failed)(?!.*success).*(?:sizes?\(|shape|\bn?dim|_dim|dtype|scalar_type|align|contiguous|stride|head_?size|width|is_cuda|support|kernels\/|%)/i;
/** These are slips of the code that raised them, whatever their words. */
const SLIP =
  /^(?:Key|Name|Attribute|Index|UnboundLocal|ZeroDivision)Error|^TypeError(?!.*(?:dtype|[Uu]nsupported type))/;

/** A check of the program's own that found a NaN. It needs no component to be a wrong result. */
export function reportsNonFinite(text: string): boolean {
  return (NOT_FINITE.test(text) && OF_TRAINING.test(text)) || ALWAYS_OVERFLOWS.test(text);
}

export function categoryOf(message: string, kind: Component["kind"] | undefined): Category {
  const text = message.replace(GUESS, " ");
  const stated = STATED.find(([, pattern]) => pattern.test(text))?.[0];
  if (stated) return stated;
  if (BROKEN_INSTALL.test(text) || (kind === "compiler" && TOOL_MISSING.test(text))) return "install";
  if (kind !== "collectives" && SYSTEM_ERROR.test(text)) return "unknown";
  if (kind === "driver") return FIRMWARE.test(text) && TIMED_OUT.test(text) ? "hardware" : "unknown";
  if (kind && WRONG_RESULT.test(text)) return "accuracy";
  if (kind === "compiler") return CRASHED.test(text) ? "compiler-crash" : "compile-error";
  if (reportsNonFinite(text)) return "accuracy";
  if (kind === "collectives") return TIMED_OUT.test(text) && !RENDEZVOUS.test(text) ? "hang" : "communication";
  if (kind !== "kernels") return "unknown";
  if (BUILD_FAILED.test(text)) return "compile-error";
  if (TIMED_OUT.test(text)) return "hang";
  return !SLIP.test(text) && (REFUSED.test(text) || CHECKS_ARGUMENTS.test(text)) ? "launch-config" : "unknown";
}
