/** Each script runs alone, under `run`, and under a disabled `run`, and must do the same in all three. */
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.js";
import { callerOf } from "../../src/run/caller.js";
import { runDirectly } from "../../src/run/program.js";
import { describeWith, tool } from "../support/needs.js";
import { FAILS, NAMESPACES, NEEDS, Sandbox, UNSHARE } from "./support.js";

const PRELOAD = `#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
int getpriority(int which, int who) { return 13; }
__attribute__((constructor)) static void greet(void) {
  if (strcmp(program_invocation_short_name, "sh") != 0) fprintf(stderr, "in %s\\n", program_invocation_short_name);
}`;

const SCRIPTS: [title: string, script: string, stdout: string | RegExp][] = [
  ["stdout, stderr and the status", `$RUN sh -c 'echo out; echo err >&2; exit 7'; echo $?`, "out\n7\n"],
  ["bytes that are not text", `head -c 3000000 /dev/urandom > in; $RUN cat < in | cmp - in && echo same`, "same\n"],
  ["stdin, of which it takes no more than the program", `printf 'a\\nb\\n' | { $RUN sh -c 'read x'; cat; }`, "b\n"],
  [
    "the order of two streams to one place",
    `$RUN sh -c 'for i in $(seq 300); do echo $i; echo e$i >&2; done' 2>&1 | tail -n 4 | xargs`,
    "299 e299 300 e300\n",
  ],
  ["/dev/stderr and /dev/stdout", `$RUN sh -c 'echo a >/dev/stderr; echo b >/dev/stdout' 2>&1 | cat`, "a\nb\n"],
  ["a file opened for appending", `echo a > log; $RUN echo b >> log; cat log`, "a\nb\n"],
  ["a reader that has had enough", `$RUN yes | head -n 1; echo \${PIPESTATUS[0]}`, "y\n141\n"],
  ["a slow reader", `$RUN seq 200000 | { sleep 1; tail -n 1; }`, "200000\n"],
  [
    "the end of its output, while it still runs",
    `mkfifo gate; $RUN sh -c 'exec >&-; cat gate >/dev/null' | { cat; echo ended; : > gate; }`,
    "ended\n",
  ],
  [
    "inherited descriptors",
    `echo in > f; $RUN bash -c 'cat <&3 >&10; echo high >&200' 3<f 10>ten 200>high; cat ten high`,
    "in\nhigh\n",
  ],
  ["no descriptor of ours", `$RUN ls /proc/self/fd 5</dev/null | xargs`, / 5\b/],
  [
    "a descriptor that it closes",
    `mkfifo gate; $RUN sh -c 'exec 3>&-; cat gate >/dev/null' 3>&1 >/dev/null | { cat; echo closed; : > gate; }`,
    "closed\n",
  ],
  [
    "a writer to stdin that it has closed",
    `mkfifo gate; { yes; echo $? > gate; } | $RUN sh -c 'exec <&-; cat gate'`,
    "141\n",
  ],
  ["process substitution", `$RUN diff <(echo a) <(echo a) && echo same`, "same\n"],
  ["nohup", `nohup $RUN sh -c 'kill -HUP $$; echo alive'`, "alive\n"],
  ["ignored and blocked signals", `trap '' USR1; $RUN grep -E 'Sig(Ign|Blk)' /proc/self/status`, /SigIgn:\s+0+200\n/],
  [
    "limits, umask and niceness",
    `ulimit -S -n 321; umask 027; nice -n 3 $RUN sh -c 'ulimit -n; umask; nice'`,
    /^321\n0027\n/,
  ],
  [
    "arguments that look like options, or are empty",
    `$RUN printf '[%s]' --out '' -- --help 'a b' '*'`,
    "[--out][][--][--help][a b][*]",
  ],
  [
    "arguments and variables that are not UTF-8",
    `V=$'\\xe9' $RUN sh -c 'printf %s "$V" "$@"' - $'caf\\xe9' $'caf\\xe8' | od -An -tx1`,
    " e9 63 61 66 e9 63 61 66 e8\n",
  ],
  ["a folder whose name is not UTF-8", `mkdir $'\\xe9'; cd $'\\xe9'; touch here; $RUN ls`, "here\n"],
  ["a folder that has been removed", `mkdir gone; cd gone; rmdir ../gone; $RUN echo ran 2>/dev/null`, "ran\n"],
  [
    "exported functions and unusual variables",
    `f() { echo called; }; export -f f; env a.b=$'1\\n2' $RUN bash -c 'f; printenv a.b'`,
    "called\n1\n2\n",
  ],
  [
    "every variable of the user's",
    `$RUN env | grep -vE '^(_|CUDA_.*COREDUMP.*|FAULTSCENE_.*|LD_PRELOAD)=' | cut -d= -f1 | sort | xargs`,
    /HOME .*PATH/,
  ],
  [
    "a megabyte of arguments and variables",
    `for v in A B C D; do export $v="$(seq 20000)"; done; $RUN sh -c 'echo $# \${#D}' - $(seq 50000)`,
    "50000 108893\n",
  ],
  [
    "PYTHONPATH, unset, empty or set, in scripts and in Python",
    `cat > show <<'END'
for flag in -B -I -Es '-X utf8 -S'; do python3 $flag -c 'import os, sys; print(os.getenv("PYTHONPATH"), len(sys.path))'; done
echo "\${PYTHONPATH-unset}"
END
unset PYTHONPATH; $RUN sh show; PYTHONPATH= $RUN sh show; PYTHONPATH=a:b $RUN sh show`,
    /^None \d\n.*^unset\n.*^a:b\n$/ms,
  ],
  [
    "AddressSanitizer, whoever sets its options",
    `echo 'void *malloc(unsigned long); int main() { return !malloc(1); }' > leak.c
    echo 'const char *__asan_default_options() { return "detect_leaks=0"; }' > own.c
    cc -fsanitize=address leak.c -o leak && cc -fsanitize=address leak.c own.c -o own
    $RUN sh -c 'ASAN_OPTIONS=detect_leaks=0 ./leak && ASAN_OPTIONS=\${ASAN_OPTIONS:-detect_leaks=0} ./leak && ASAN_OPTIONS=symbolize=0 ./own && echo passed'`,
    "passed\n",
  ],
  ["a device that is always full", `$RUN python3 -c 'print(1)' >/dev/full; echo $?`, /^(?:1|120)\n$/],
  ["a write error that it ignores", `$RUN sh -c 'echo a; true' >/dev/full; echo $?`, "0\n"],
  ["a full stderr", `$RUN sh -c 'echo a >&2 || echo failed' 2>/dev/full`, "failed\n"],
  ["an output that is open only for reading", `: > f; $RUN env echo a 1<f; echo $?`, "1\n"],
  ["a closed stdout", `$RUN env echo a >&-; echo $?; $RUN python3 -c 'print(1)' >&-; echo $?`, "1\n0\n"],
  [
    "a closed stdin and stderr",
    `$RUN sh -c 'cat || echo no input; echo a >&2 || echo no errors' <&- 2>&-`,
    "no input\nno errors\n",
  ],
  [
    "a limit on the size of files",
    `ulimit -c 0 -f 2000; { $RUN head -c 2100000 /dev/zero > f; } 2>/dev/null; echo $?; wc -c < f`,
    "153\n2048000\n",
  ],
  ["NODE_OPTIONS", `NODE_OPTIONS=--no-such-option $RUN printenv NODE_OPTIONS`, "--no-such-option\n"],
  [
    "LD_PRELOAD, which acts on the program alone",
    `cc -shared -fPIC -o mine.so mine.c; LD_PRELOAD=$PWD/mine.so $RUN nice`,
    "13\n",
  ],
  ["a script with no #! line", `echo 'echo ran' > plain; chmod +x plain; $RUN ./plain`, "ran\n"],
  [
    "a daemon that keeps only stderr",
    `mkfifo gate; said=$($RUN sh -c 'cat gate >/dev/null & echo started'); echo $said; : > gate`,
    "started\n",
  ],
  [
    "what a child prints after the program has ended",
    `mkfifo gate; { $RUN sh -c 'cat gate &'; echo late > gate; } | cat`,
    "late\n",
  ],
];

describeWith(NEEDS, "what passes through run", () => {
  test.each(SCRIPTS)("%s", async (_, script, stdout) => {
    const places = [{ RUN: "" }, {}, { FAULTSCENE_DISABLE: "1" }].map((variables) =>
      new Sandbox({ FAULTSCENE_DISABLE: "0", ...variables }).write("mine.c", PRELOAD),
    );
    const [alone, watched, disabled] = await Promise.all(places.map((place) => place.run(script)));
    expect(alone!.stdout).toEqual(typeof stdout === "string" ? stdout : expect.stringMatching(stdout));
    expect(watched).toEqual(alone);
    expect(disabled).toEqual(alone);
    await places[1]!.expectNothingLeft();
  });

  test("a clean exit leaves no files, even if the output tells of a fault", async () => {
    const place = new Sandbox();
    const done = await place.run(`$RUN echo 'CUDA error: an illegal memory access was encountered'`);
    expect(done).toMatchObject({ status: 0, stderr: "" });
    expect([readdirSync(place.cwd), readdirSync(place.temporary)]).toEqual([[], []]);
    expect(readdirSync(place.root).sort()).toEqual(["bin", "t", "work"]);
  });

  test("a failure that is no accelerator's gets no scene", async () => {
    const place = new Sandbox();
    expect(await place.run("exec $RUN python3 -c '1 / 0'")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/ZeroDivisionError: division by zero\n$/),
    });
    expect(readdirSync(place.cwd)).toEqual([]);
  });

  test.each([{}, { FAULTSCENE_DISABLE: "1" }])("a program that cannot start has a shell's status: %j", async (env) => {
    const done = await new Sandbox(env).run("$RUN no-such-program; echo $?; touch data; $RUN ./data; echo $?");
    expect(done).toMatchObject({
      stdout: "127\n126\n",
      stderr: "faultscene: no-such-program: command not found\nfaultscene: ./data: permission denied\n",
    });
  });

  test("a scene says that an output which may fail was not recorded", async () => {
    const done = await new Sandbox().run(`$RUN ${FAILS} > /dev/full`);
    expect(done).toMatchObject({ status: 1, stderr: expect.stringContaining("Some of the output was not recorded") });
  });

  test("FAULTSCENE_DISABLE needs no Node.js, with any option", async () => {
    const { options } = createProgram().commands.find((command) => command.name() === "run")!;
    const forms = options.flatMap(({ long, required, optional }) =>
      required || optional ? [`${long} 1`, `${long}=1 --`] : [long],
    );
    const lines = [...forms, "--check-triton --"].map((form) => `faultscene run ${form} echo --debug -- ran`);
    const done = await new Sandbox({ FAULTSCENE_DISABLE: "yes" }).run(
      `ulimit -v 500000; f() { echo "it's"; }; export -f f; ${lines.join(";")}; $RUN bash -c 'f; exit 3'`,
    );
    expect(done).toMatchObject({ status: 3, stdout: `${"--debug -- ran\n".repeat(lines.length)}it's\n`, stderr: "" });
  });

  test("where Node.js cannot start, the program runs unwatched", async () => {
    const place = new Sandbox();
    expect(await place.run("ulimit -v 200000; $RUN sh -c 'echo ran; exit 3'")).toMatchObject({
      status: 3,
      stdout: "ran\n",
      stderr: expect.stringMatching(/^faultscene: nothing is recorded: Node.js cannot start.*\n$/),
    });
    expect(readdirSync(place.cwd)).toEqual([]);
  });

  test("FAULTSCENE_DISABLE becomes the program, arms nothing and reads no other variable", async () => {
    const place = new Sandbox({ FAULTSCENE_DISABLE: "1", FAULTSCENE_LEVEL: "wrong" });
    const { child, ended } = place.start(`exec faultscene run --hang 5 -- sh -c 'echo $$ $CUDA_COREDUMP_FILE'`);
    expect(await ended).toMatchObject({ status: 0, stdout: `${child.pid}\n`, stderr: "" });
  });

  test.each([
    [["sh", "-c", "exit 5"], { code: 5 }],
    [["sh", "-c", "kill -TERM $$"], { signal: "SIGTERM" }],
    [["no-such-program"], { code: 127 }],
  ])("with no launcher, %j still ends as it would have", async (command, exit) => {
    expect(await runDirectly({ command, caller: callerOf(process.env) })).toMatchObject({ exit });
  });
});

describeWith(NAMESPACES, "an output on a disk that fills", () => {
  const onDisk = (size: string, script: string, variables = {}) =>
    new Sandbox(variables)
      .write("script", `mkdir disk; mount -t tmpfs -o size=${size} none disk; ${script}; echo $?`)
      .run(`${UNSHARE} sh script`);

  test("with little room at the start, the program meets the error itself", async () => {
    const script = "$RUN sh -c 'head -c 1100000 /dev/zero || exit 7' > disk/log";
    const [alone, watched] = await Promise.all([onDisk("1m", script, { RUN: "" }), onDisk("1m", script)]);
    expect(alone.stdout).toBe("7\n");
    expect(watched).toEqual(alone);
  });

  test("later, the loss is told of, and is no success", async () => {
    const script = "$RUN sh -c 'head -c 21M /dev/zero > disk/filler 2>/dev/null; echo result' > disk/log";
    expect(await onDisk("20m", script)).toMatchObject({
      stdout: "1\n",
      stderr: "faultscene: some of the program's output was lost: no space left on device\n",
    });
  });
});

const root = process.getuid?.() === 0 ? "yes" : undefined;

describeWith({ ...NEEDS, root, setpriv: tool("setpriv") }, "a program that becomes another user", () => {
  const NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups";

  test.each([
    ["opens /dev/stderr where anyone may", "2>/dev/null", "0\n"],
    ["opens it where that user may", "2>theirs", "0\nstarted\n"],
    ["is refused where only root may", "2>roots", /^2\n.*Permission denied\n$/],
  ])("%s, and its loader says nothing", async (_, redirection, stdout) => {
    const script = `touch theirs roots; chown 65534 theirs
      $RUN ${NOBODY} sh -c 'echo started >/dev/stderr' ${redirection}; echo $?; cat theirs roots`;
    const [alone, watched] = await Promise.all(
      [{ RUN: "" }, {}].map((variables) => new Sandbox(variables).run(script)),
    );
    expect(alone!.stdout).toMatch(stdout);
    expect(watched).toEqual(alone);
  });
});
