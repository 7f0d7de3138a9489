import type { Frame } from "./common.js";
import type { Finding } from "./report.js";

const LIBRARY_FILES = [
  /[\\/](?:site|dist)-packages[\\/]|[\\/]lib(?:64)?[\\/]python\d[\d.t]*[\\/]|^<frozen /,
  /\/faultscene_probe\//,
  // CUTLASS's wrappers of single instructions, wherever they were unpacked.
  /\/include\/(?:cute|cutlass\/(?:arch|pipeline))\//,
  /^\/usr\/(?:lib|include)|^\/opt\/rocm/,
  /^\/(?:usr\/local|opt)\/cuda[\d.-]*\/|\/targets\/[\w-]+-linux\/include\//,
];
/** Made from the user's code as it runs, by `torch.compile` and the like. */
const GENERATED_FILE = /^<(?:string|eval_with_key)>|\/torchinductor_[^/]*\/|\/c[a-z2-7]{51}\.py$/;

/** Whether a frame is in an installed package, a toolkit or the standard library, and so not the user's to fix. */
export function isLibraryFrame({ file }: Frame): boolean {
  return file === undefined || LIBRARY_FILES.some((pattern) => pattern.test(file));
}

export function isGeneratedFrame({ file = "" }: Frame): boolean {
  return GENERATED_FILE.test(file);
}

/** Whether the user wrote it. */
export function isOwnFrame(frame: Frame): boolean {
  return !isLibraryFrame(frame) && !isGeneratedFrame(frame);
}

/** The innermost frame of the user's own code, or else of code generated from it, or else the innermost. */
export function userFrame(stack: Frame[] = []): Frame | undefined {
  const own = stack.filter((frame) => !isLibraryFrame(frame));
  return own.find(isOwnFrame) ?? own[0] ?? stack[0];
}

/** A device stack from the user's line outward, and the library's frames that lie inside that line. */
export function splitAtUser(stack: Frame[]): { library: Frame[]; own: Frame[] } {
  const traced = stack.findIndex((frame) => frame.traced);
  const first = traced < 0 ? stack.findIndex((frame) => !frame.file || !isLibraryFrame(frame)) : traced;
  const at = stack[first]?.file ? first : 0;
  return { library: stack.slice(0, at), own: stack.slice(at) };
}

/** The frames of the device, the host, the writers and the last launches. */
export function framesOf({
  stack = [],
  barriers = [],
  process,
  backwardOf,
  causes = [],
  launches = [],
}: Finding): Frame[] {
  const steps = causes.flatMap(({ writers = [] }) => writers);
  const written = steps.flatMap(({ at, writer }) => [at ?? [], userFrame(writer?.stack) ?? []].flat());
  const warps = barriers
    .flatMap((group) => group.barriers)
    .flatMap(({ waiters, arrivers = [] }) => [...waiters, ...arrivers]);
  return [
    ...stack,
    ...warps.map(({ at }) => at),
    ...(process?.stack ?? []),
    ...(backwardOf?.stack ?? []),
    ...written,
    ...launches.flatMap((launch) => launch.from ?? []),
  ];
}
