import { join } from "node:path";
import { expect, test } from "vitest";
import { tryReadText } from "../../src/host/files.js";
import { describeWith, tool } from "../support/needs.js";
import { FAILS, FAULT_LINE, NEEDS, Sandbox } from "./support.js";

type Step = { see: string } | { type: string } | { size: [number, number] } | { until_echo: boolean };

async function atTerminal(script: string, steps: Step[] = [], python = "", variables = {}) {
  const place = new Sandbox({
    TERM: "xterm",
    NO_COLOR: "",
    PLAYER: join(import.meta.dirname, "terminal.py"),
    STEPS: JSON.stringify(steps),
    SCRIPT: script,
    ...variables,
  }).write("program.py", python);
  const { stdout, stderr } = await place.run('python3 "$PLAYER" "$STEPS" bash -c "$SCRIPT"');
  expect(stderr).toBe("");
  await place.expectNothingLeft();
  return { place, ...(JSON.parse(stdout) as { seen: string; status: number; echo: boolean }) };
}

/** Returns what was seen, which must be the same with and without `run`. */
async function sameAtTerminal(script: string, steps: Step[] = [], python = "") {
  const both = await Promise.all([{ RUN: "env" }, {}].map((env) => atTerminal(script, steps, python, env)));
  const [alone, watched] = both.map(({ place, seen, ...rest }) => ({ ...rest, seen: seen.replaceAll(place.cwd, "") }));
  expect(watched).toEqual(alone);
  return watched!;
}

const PYTHON = "exec $RUN python3 program.py";

describeWith(NEEDS, "run at a terminal", () => {
  test("all three streams are terminals, of the same size and modes", async () => {
    const program = `import os, termios
print([(os.isatty(n), *os.get_terminal_size(n), termios.tcgetattr(n) == termios.tcgetattr(0)) for n in range(3)])`;
    const { seen } = await sameAtTerminal(PYTHON, [], program);
    expect(seen).toBe(`[${Array(3).fill("(True, 80, 24, True)").join(", ")}]\r\n`);
  });

  test("a stream that is redirected is not one", async () => {
    const program = "import os, sys; print(os.isatty(1), os.isatty(2), file=sys.stderr)";
    expect((await sameAtTerminal(`${PYTHON} > log`, [], program)).seen).toBe("False True\r\n");
  });

  test("colours, progress bars and line ends arrive byte for byte", async () => {
    const program = String.raw`import os
for step in range(500):
    os.write(2, b"\r\x1b[32m%d%%\x1b[0m" % step)
os.write(1, b"\nplain\ndos\r\n\ttab\n")`;
    expect((await sameAtTerminal(PYTHON, [], program)).seen).toContain("499%\x1b[0m\r\nplain\r\ndos\r\r\n\ttab\r\n");
  });

  test("pdb, with line editing", async () => {
    const program = "import readline\nanswer = 42\nbreakpoint()\nprint('done')";
    const steps = [
      { see: "(Pdb) " },
      { type: "p answex\x7fr + 1\r" },
      { see: "43" },
      { see: "(Pdb) " },
      { type: "c\r" },
    ];
    expect(await atTerminal(PYTHON, steps, program)).toMatchObject({
      seen: expect.stringMatching(/43\r\n.*done/s),
      status: 0,
      echo: true,
    });
  });

  test("a password is not echoed", async () => {
    const program = "import getpass; print(len(getpass.getpass()))";
    const { seen } = await sameAtTerminal(PYTHON, [{ see: "Password: " }, { type: "secret\r" }], program);
    expect(seen).toBe("Password: \r\n6\r\n");
  });

  test("curses gets single keys, and gives the terminal back", async () => {
    const program = `import curses
def main(screen):
    screen.addstr(0, 0, "press")
    return screen.getkey()
print("got", curses.wrapper(main))`;
    const steps = [{ see: "press" }, { until_echo: false }, { type: "q" }];
    expect(await sameAtTerminal(PYTHON, steps, program)).toMatchObject({
      seen: expect.stringContaining("got q"),
      echo: true,
    });
  });

  test.each(["less", "more"].filter(tool))("the pager %s, which reads its keys from stderr", async (pager) => {
    const steps = [{ see: "1020" }, { until_echo: false }, { type: " " }, { see: "1040" }, { type: "q" }];
    const script = `exec $RUN sh -c 'seq 1001 1100 | LESS= ${pager}; echo left; read line; echo got $line'`;
    const after = [{ see: "left" }, { until_echo: true }, { type: "mine\r" }, { see: "got mine" }];
    expect(await atTerminal(script, [...steps, ...after])).toMatchObject({ status: 0, echo: true });
  });

  test("a mode set through stdout applies with nothing printed, and stays after the end", async () => {
    const steps = [{ until_echo: false }, { type: "hidden\r" }];
    expect(await sameAtTerminal("exec $RUN sh -c 'stty -echo <&1; read x'", steps)).toMatchObject({
      seen: "",
      echo: false,
    });
  });

  test("a new size reaches the program", async () => {
    const program = `import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
print("ready")
while signal.sigwait([signal.SIGWINCH]) and os.get_terminal_size(1).columns == 80:
    pass
print(*os.get_terminal_size(1))`;
    const { seen } = await sameAtTerminal(PYTHON, [{ see: "ready" }, { size: [50, 132] }], program);
    expect(seen).toContain("132 50");
  });

  test("Ctrl-C interrupts once, so that the program's clean-up is not interrupted too", async () => {
    const program = `import time
try:
    print("ready")
    time.sleep(1000)
finally:
    time.sleep(0.5)
    print("cleaned up")`;
    const { seen, status } = await atTerminal(PYTHON, [{ see: "ready\r\n" }, { type: "\x03" }], program);
    expect(seen).toContain("cleaned up");
    expect(status).toBe(-2);
  });

  test("Ctrl-Z and fg", async () => {
    const steps = [
      { see: "ready" },
      { type: "\x1a" },
      { see: "stopped 148" },
      { type: "again\r" },
      { see: "got again" },
    ];
    const script = `set -m; $RUN sh -c 'echo ready; read x; echo got $x; exit 6'; echo stopped $?; fg`;
    expect((await atTerminal(script, steps)).status).toBe(6);
  });

  test("the report is in colour, and the scene's log has plain line ends", async () => {
    const { place, seen, status } = await atTerminal(`exec $RUN ${FAILS}`);
    expect(status).toBe(1);
    expect(seen).toMatch(/\x1b\[[\d;]+m.*scene saved in faultscene\//s);
    expect(tryReadText(place.scenes()[0]!, "output.log")).toBe(`${FAULT_LINE}\n`);
  });
});
