/** Each script runs alone, under `run`, and under a disabled `run`, and must do the same in all three. */
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { callerOf } from "../../src/run/caller.js";
import { runDirectly } from "../../src/run/program.js";
import { describeWith } from "../support/needs.js";
import { NEEDS, Sandbox } from "./support.js";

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
    `$RUN env | grep -vE '^(_|CUDA_.*COREDUMP.*|FAULTSCENE_.*|LD_PRELOAD|ASAN_OPTIONS|PYTHONPATH)=' | cut -d= -f1 | sort | xargs`,
    /HOME .*PATH/,
  ],
  [
    "a megabyte of arguments and variables",
    `for v in A B C D; do export $v="$(seq 20000)"; done; $RUN sh -c 'echo $# \${#D}' - $(seq 50000)`,
    "50000 108893\n",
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

  test("output that a full disk loses is told of", async () => {
    expect(await new Sandbox().run("$RUN sh -c 'echo a; echo b' > /dev/full")).toMatchObject({
      status: 0,
      stderr: "faultscene: some of the program's output was lost: no space left on device\n",
    });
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
