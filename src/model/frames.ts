import type { Frame } from "./common.js";

const LIBRARY_FILE =
  /[\\/](?:site|dist)-packages[\\/]|[\\/]lib(?:64)?[\\/]python\d[\d.t]*[\\/]|^<frozen |^\/usr\/(?:lib|include)/;

/** Whether a frame is in an installed package or the standard library, and so not the user's to fix. */
export function isLibraryFrame(frame: Frame): boolean {
  return frame.file === undefined || LIBRARY_FILE.test(frame.file);
}

/** The innermost frame of the user's own code, or else the innermost. */
export function userFrame(stack: Frame[] = []): Frame | undefined {
  return stack.find((frame) => !isLibraryFrame(frame)) ?? stack[0];
}
