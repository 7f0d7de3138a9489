import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tryReadText } from "../../src/host/files.js";
import { readManifest } from "../../src/scene/open.js";
import { explainJson, faultscene, ROOT } from "../support/cli.js";
import { standInEnv } from "../support/driver.js";
import { describeWith } from "../support/needs.js";
import { CRASHES, FAILS, FAULT_LINE, NEEDS, Sandbox } from "./support.js";

const everythingIn = (folder: string) =>
  ["", ...readdirSync(folder, { recursive: true, encoding: "utf8" })].map((name) => join(folder, name));

describeWith(NEEDS, "the scenes of a run", () => {
  test("are private whatever the umask, and hold no variable that is not on the list", async () => {
    const secrets = { AWS_SECRET_ACCESS_KEY: "hush-1", NVIDIA_API_KEY: "hush-2", MY_SETTING: "hush-3" };
    const place = new Sandbox(standInEnv({ ...secrets, NCCL_DEBUG: "INFO" }));
    await place.run(`umask 0; $RUN ${CRASHES}`);
    const [scene] = place.scenes();
    const paths = everythingIn(join(place.cwd, "faultscene"));
    expect(paths.length).toBeGreaterThan(8);
    for (const path of paths) {
      expect([path, statSync(path).mode & 0o077]).toEqual([path, 0]);
      expect(tryReadText(path) ?? "").not.toContain("hush-");
    }
    expect(readManifest(scene!)).toMatchObject({ complete: true, variables: { NCCL_DEBUG: "INFO" } });
    expect(readdirSync(place.cwd)).toEqual(["faultscene"]);
    expect(readdirSync(scene!).filter((name) => name.startsWith("."))).toEqual([".seal"]);
  });

  test("the report that run prints is the one that explain gives later", async () => {
    const place = new Sandbox(standInEnv());
    const { stderr } = await place.run(`cp '${join(ROOT, "assets/demo/read_pages.cu")}' .; $RUN ${CRASHES}`);
    const { stdout } = await place.run("rm read_pages.cu; faultscene explain faultscene/*");
    expect(stdout).toContain("page_table[37]");
    expect(stderr).toContain(stdout);
    const { findings } = JSON.parse(faultscene(["explain", "--json", "-"], { input: stderr }).stdout);
    expect(findings).toMatchObject([
      { kernel: { name: "read_pages" }, evidence: [{ text: expect.stringMatching(/^faultscene.1 /) }] },
    ]);
  });

  test("a fault that only the output shows gets a scene, after the program's own words", async () => {
    const place = new Sandbox();
    const done = await place.run(`exec $RUN ${FAILS}`);
    expect(done).toMatchObject({ status: 1, stdout: "" });
    expect(done.stderr).toMatch(new RegExp(`^${FAULT_LINE}\n\nfault: .*scene saved in faultscene/`, "s"));
    expect(readManifest(place.scenes()[0]!)).toMatchObject({
      exit: { code: 1 },
      verdict: { category: "memory-fault" },
    });
  });

  test("half a line of stdout is not joined to a line of stderr", async () => {
    const place = new Sandbox();
    const { child, prints, ended } = place.start(`$RUN sh -c 'printf half; read x; echo "${FAULT_LINE}" >&2; exit 1'`);
    await prints("half");
    child.stdin!.end("\n");
    expect((await ended).stdout).toBe("half");
    expect(tryReadText(place.scenes()[0]!, "output.log")).toBe(`half\n${FAULT_LINE}\n`);
  });

  test("a file named faultscene, such as the executable, is not in the way", async () => {
    const place = new Sandbox().write("faultscene", "");
    expect((await place.run(`$RUN ${FAILS}`)).stderr).toContain("scene saved in faultscene-scenes/");
  });

  test("the user's sitecustomize still runs, once, and sys.path is as it was", async () => {
    const place = new Sandbox(standInEnv({ PYTHONPATH: "site" })).write("site/sitecustomize.py", "print('mine')");
    const show = `python3 -c 'import sys, sitecustomize; print(sys.path, sitecustomize.__file__)'`;
    const [alone, watched] = [await place.run(show), await place.run(`$RUN ${show}`)];
    expect(alone.stdout).toMatch(/^mine\n\[/);
    expect(watched).toEqual(alone);
  });

  test("a script that replaces PYTHONPATH keeps Python's hooks", async () => {
    const place = new Sandbox(standInEnv());
    await place.run(`$RUN sh -c 'PYTHONPATH=\${PYTHONPATH##*:} ${CRASHES}'`);
    expect(tryReadText(place.scenes()[0]!, "python.json")).toContain('"versions"');
  });

  test("the user's LD_PRELOAD works beside the probe", async () => {
    const place = new Sandbox(standInEnv()).write("mine.c", "int getpriority(int which, int who) { return 13; }");
    const done = await place.run(
      `cc -shared -fPIC -o mine.so mine.c; LD_PRELOAD=$PWD/mine.so $RUN sh -c 'nice; exec ${CRASHES}'`,
    );
    expect(done.stdout).toBe("13\n");
    expect(explainJson(place.scenes()[0]!).findings).toMatchObject([{ cause: { kind: "bad-index" } }]);
  });
});

describeWith(NEEDS, "run's options", () => {
  test("each is also a variable", async () => {
    const help = (await new Sandbox().run("faultscene run --help")).stdout.replace(/\s+/g, " ");
    const options = [...help.split("Examples:")[0]!.matchAll(/ --([a-z-]+) /g)].map(([, name]) => name!);
    expect(options).toEqual(expect.arrayContaining(["level", "out", "on-fault", "hang", "max-size", "no-core"]));
    for (const name of options.filter((option) => option !== "help"))
      expect(help).toContain(`env: FAULTSCENE_${name.toUpperCase().replaceAll("-", "_")}`);
  });

  test("a variable applies, and a flag outranks it", async () => {
    const place = new Sandbox({ FAULTSCENE_OUT: "from-variable", FAULTSCENE_LEVEL: "brief" });
    await place.run(`faultscene run --level detail -- ${FAILS}`);
    expect(readManifest(place.scenes(join(place.cwd, "from-variable"))[0]!).level).toBe("detail");
  });

  test.each([
    ["FAULTSCENE_NO_CORE=1", ""],
    ["FAULTSCENE_NO_CORE=0", "1\n"],
    ["FAULTSCENE_NO_CORE=false FAULTSCENE_LEVEL= FAULTSCENE_DISABLE=0", "1\n"],
    ["FAULTSCENE_ON_FAULT=raise", ""],
    ["FAULTSCENE_ON_FAULT=", ""],
  ])("%s", async (variables, armed) => {
    const done = await new Sandbox({ FAULTSCENE_ON_FAULT: "abort" }).run(
      `${variables} $RUN printenv CUDA_ENABLE_COREDUMP_ON_EXCEPTION`,
    );
    expect(done).toMatchObject({ stdout: armed, stderr: "" });
  });

  test.each([
    ["FAULTSCENE_LEVEL=all $RUN touch ran", "FAULTSCENE_LEVEL"],
    ["faultscene run --hang soon -- touch ran", "--hang"],
    ["faultscene run --max-size big -- touch ran", "512K"],
    ["faultscene run --target gfx9000 -- touch ran", "gfx942"],
    ["faultscene run --interpret --check-triton -- touch ran", "--interpret"],
    ["faultscene run --", "command"],
    ["$RUN ''", "no command"],
  ])("%s is refused before the program starts", async (script, cause) => {
    const place = new Sandbox();
    expect(await place.run(script)).toMatchObject({ status: 2, stderr: expect.stringContaining(cause) });
    expect(readdirSync(place.cwd)).toEqual([]);
  });
});
