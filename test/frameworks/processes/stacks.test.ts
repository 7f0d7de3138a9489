import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { processAt } from "../../../src/frameworks/processes/stacks/proc.js";
import { lineAt } from "../../../src/frameworks/processes/stacks/python-lines.js";
import { Symbols } from "../../../src/frameworks/processes/stacks/symbols.js";
import { WatchedProcess } from "../../../src/frameworks/processes/stacks/watched.js";
import { describeWith } from "../../support/needs.js";
import { libraryOf, programOf, pythonOf, Started } from "./support.js";

// With a frame pointer and a call of its own to the kernel, as the C library of Ubuntu 24.04 has.
const SLEEPER = `#include <sys/syscall.h>
#include <unistd.h>
static void inner(void) {
#ifdef __x86_64__
  long call = SYS_pause;
  __asm__ volatile("syscall" : "+a"(call) : : "rcx", "r11");
#else
  pause();
#endif
}
void outer(void) { inner(); }
`;

// The main thread ends up asleep with the GIL. Before that, Python lists the other thread's stack itself.
const PROGRAM = `
import ctypes, json, queue, sys, threading, time, traceback
class Données:
    def __init__(self):
        list(self.批次())
    def 批次(self):
        yield [
            queue.Queue().get()
            for _ in range(2)]
${"\n".repeat(300)}
thread = threading.Thread(target=lambda: Données())
thread.start()
while sys._current_frames()[thread.ident].f_code.co_name != "wait": time.sleep(0.01)
time.sleep(0.05)
stack = traceback.extract_stack(sys._current_frames()[thread.ident])
print(json.dumps([{"function": one.name, "file": one.filename, "line": one.lineno} for one in reversed(stack)]), flush=True)
ctypes.PyDLL(sys.argv[1]).outer()
`;

for (const version of ["3.10", "3.11", "3.12", "3.13", "3.14"]) {
  const python = pythonOf(version);
  describeWith({ [`Python ${version}`]: python }, `the stacks of a live Python ${version}`, () => {
    test("are its own, while a thread holds the GIL", async () => {
      const started = new Started([python!, programOf(PROGRAM), libraryOf(SLEEPER)]);
      await started.says(/\]\n/);
      const pid = started.child.pid!;
      const watched = new WatchedProcess(pid, "", new Symbols());
      const look = () => {
        const stacks = watched.look(processAt(pid)!);
        watched.addNative(stacks);
        const [main, other] = [true, false].map((isMain) => stacks.threads.find(({ id }) => (id === pid) === isMain));
        expect(other?.python).toMatchObject(JSON.parse(started.output));
        expect(main?.python).toMatchObject([{ function: "<module>", line: 316 }]);
        expect(main?.asleep).toBeGreaterThan(0);
        if (process.arch !== "x64") return;
        expect(main?.native.slice(0, 2)).toMatchObject([
          { function: "inner", line: 6 },
          { function: "outer", line: 11 },
        ]);
        expect(main?.native.at(-2)?.function).toMatch(/^__libc_start_main/);
      };
      await vi.waitFor(look, { timeout: 20_000, interval: 100 });
    });
  });
}

test("any bytes, read as a table of lines, give a line or none", () => {
  const gives = (minor: number, bytes: Uint8Array, offset: number) => {
    const line = lineAt(minor, Buffer.from(bytes), offset, 1);
    return line === undefined || (Number.isSafeInteger(line) && line > 0);
  };
  fc.assert(fc.property(fc.constantFrom(10, 12), fc.uint8Array(), fc.integer({ min: -2, max: 200 }), gives), {
    seed: 1,
  });
});
