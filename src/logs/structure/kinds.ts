/** The category of an error that no rule knows: what its component and its own plain words prove, or `unknown`. */
import type { Category } from "../../model/report.js";
import type { Component } from "./components.js";

/** These mean the same whoever says them. */
const STATED: [Category, RegExp][] = [
  [
    "out-of-memory",
    /out.?of.?(?:\w+.)?memory|\bOOM\b|(?:failed|unable|not able) to allocate|(?:cannot|could not|can't) allocate|alloc(?:ation)?.failed|(?:insufficient|not enough|no enough) (?:\w+ ){0,2}(?:memory|VRAM)/i,
  ],
  ["misaligned-address", /misaligned.address|address.* not aligned/i],
  ["memory-fault", /illegal.(?:memory|address)|memory access fault|page fault|invalid __\w+__|address.* out of range/i],
  ["illegal-instruction", /illegal.instruction (?!\(core)/i],
  ["device-assert", /device-side assert|thread: \[[\d,]+\] Assertion/],
  ["hardware", /uncorrectable|fallen off the bus/i],
];
const BROKEN_INSTALL =
  /\b(?:Import|ModuleNotFound|PackageNotFound)Error|cannot (?:execute|open shared)|undefined symbol|DLL load|(?:not|n't) (?:been )?(?:installed|(?:compiled|built|linked) (?:with|for|against))|(?:failed|unable) to (?:load|find|locate|open|dlopen) .{0,40}(?:librar|\.so|\.dll|driver|toolkit|compiler|extension|plugin)|(?:not|n't) (?:find|load|locate) .{0,40}(?:librar|\.so|\.dll|driver|toolkit|compiler|install|nvcc|CUDA)|(?:librar\w+|\.so[\d.]*|\.h|driver|toolkit|compiler|nvcc|\w_HOME)\W{1,3}(?:\w+ ){0,3}(?:not found|not set|No such file|file not found)|version.{0,60}(?:mismatch|not match|incompatible|too old|insufficient)|(?:mismatch|incompatible|different).{0,40}version|no kernel image|invalid device function|\bno (?:[\w-]+ ){0,3}(?:GPUs?|devices?|driver)\b.{0,20}(?:found|available|detected)|found no \w+ driver|(?:CUDA|GPU|NPU|ROCm|HIP) (?:is )?(?:not |un)available|is_available\(\) is False|module '[\w.]+' has no attribute|(?:please|try) (?:re)?install/i;
const NOT_FINITE = /\b(?:nan|NaN|NAN|[Nn]on-?finite|not finite)s?\b/;
const OF_TRAINING = /loss|grad|norm\b|logits|probabilit|tensor|output/i;
const TIMED_OUT = /\btimed?[ -]?out(?:\b|Error)|\bhang\b|\bhung\b|deadlock|\bstuck\b/i;
const RENDEZVOUS = /connect|socket|store|rendezvous|init/i;
const CRASHED =
  /\bICE\b|internal (?:compiler )?error|Assertion|UNREACHABLE|LLVM ERROR|error in backend|signal \d|SIG[A-Z]{3}|Segmentation|core dumped|verification failed|pass(?:Manager::run| pipeline)? failed|pass pipeline|failed to legalize|^(?:Key|Index)Error/i;
const REFUSED =
  /\b(?:must|should|only|requires?|required|expect(?:ed|s)?|unsupported|not (?:yet |currently )?(?:support|implement|permit|allow)\w*|invalid|exceeds?|too (?:large|many|big|small)|mismatch|No (?:available kernel|operator found))\b|NotImplemented|Assertion|Check failed|_NOT_SUPPORTED|_INVALID_|BAD_PARAM|out of resource/i;

/** A check of the program's own that found a NaN. It needs no component to be a wrong result. */
export function reportsNonFinite(text: string): boolean {
  return NOT_FINITE.test(text) && OF_TRAINING.test(text);
}

export function categoryOf(text: string, kind: Component["kind"] | undefined): Category {
  const stated = STATED.find(([, pattern]) => pattern.test(text))?.[0];
  if (stated) return stated;
  if (BROKEN_INSTALL.test(text)) return "install";
  if (kind === "compiler") return CRASHED.test(text) ? "compiler-crash" : "compile-error";
  if (reportsNonFinite(text)) return "accuracy";
  if (kind === "collectives") return TIMED_OUT.test(text) && !RENDEZVOUS.test(text) ? "hang" : "communication";
  if (kind !== "kernels") return "unknown";
  if (TIMED_OUT.test(text)) return "hang";
  return REFUSED.test(text) ? "launch-config" : "unknown";
}
