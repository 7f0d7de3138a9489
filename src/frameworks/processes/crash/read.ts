/** Reads a process that probe/startup/crash.c holds at a fatal signal. */
import { orElse } from "../../../util/errors.js";
import { hex } from "../../../util/units.js";
import type { CrashMessage } from "../messages.js";
import { deviceHolding } from "../stacks/cuda-probe.js";
import type { Crash, NativeFrame } from "../stacks/file.js";
import { Memory, mappingAt, mappingsOf } from "../stacks/memory.js";
import { findRuntime, PythonReader } from "../stacks/python.js";
import type { Symbols } from "../stacks/symbols.js";
import { unwind } from "../stacks/unwind.js";
import { tensorsHolding } from "./tensors.js";

/** How far below the stack pointer a function may reach, or above it in a frame that it has just made. */
const STACK_REACH = 64 << 10;

/** `name` reads only files, so it can wait until the process has been let go. */
export function readCrash(message: CrashMessage): { crash: Crash; name(symbols: Symbols): NativeFrame[] } {
  const { pid, thread, signal, context, isFault } = message;
  const crash: Crash = { pid, thread, signal, ...(message.address !== undefined && { address: hex(message.address) }) };
  const memory = orElse(undefined, () => new Memory(pid));
  if (!memory) return { crash, name: () => [] };
  try {
    const mappings = mappingsOf(pid);
    const [unwound = []] = unwind(memory, mappings, [{ context }]);
    // A handler such as faulthandler's sends the signal again. The crash is where the first one came.
    const first = isFault
      ? 0
      : Math.max(
          0,
          unwound.findIndex((frame) => frame.signal),
        );
    const frames = unwound.slice(first);
    const fault = message.address ?? (/SEGV|BUS/.test(signal) ? frames[0]?.signal?.fault : undefined);
    if (fault !== undefined) {
      const address = Number(fault);
      const { access = "none", path = "" } = mappingAt(mappings, address) ?? {};
      const isUnusable = !/^r/.test(access);
      Object.assign(crash, { address: hex(fault), mapping: { access, path } });
      crash.isStackOverflow =
        isUnusable && Math.abs(address - (frames[0]?.sp ?? Number.NaN)) < STACK_REACH && frames.length > 1;
      crash.device = orElse(undefined, () => deviceHolding(memory, mappings, address));
      crash.tensors = orElse(undefined, () => {
        const runtime = findRuntime(memory, mappings);
        const reader = typeof runtime === "object" ? new PythonReader(memory, runtime) : undefined;
        return reader && tensorsHolding(reader, reader.stacks().get(thread) ?? [], address);
      });
    }
    const addresses = frames.map(({ address }) => address);
    const name = (symbols: Symbols) => {
      const known = symbols.frames(mappings, addresses);
      return addresses.map((address) => known.get(address) ?? { pc: hex(address) });
    };
    return { crash, name };
  } finally {
    memory.close();
  }
}
