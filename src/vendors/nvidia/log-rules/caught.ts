import type { LogLine, LogMatch } from "../../../logs/rule.js";

/** Lines around an error that say where it was caught, or how much was asked for. */
const WHERE_CAUGHT =
  /\bcurrent device: |^Exception raised from |Failed to CUDA \w+ \d+ bytes|^ggml_\w+: .*failed|failed to allocate|(?:Free|Requested) memory: |^\s*(?:at|in file|File:|Line:) .*\d|\.cu:\d+: CUDA error$/;

export function whereCaught({ before, after }: LogMatch): LogLine[] {
  const lines = [...before.slice(-2), ...after].filter(({ text }) => WHERE_CAUGHT.test(text)).slice(0, 3);
  // llama.cpp prints the failing statement under the place.
  const place = after.findIndex(({ text }) => text.includes("current device: "));
  return place < 0
    ? lines
    : [...lines, ...after.slice(place + 1, place + 2).filter(({ text }) => /^\s*\w+\(/.test(text))];
}
