import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { renderReplay } from "../../src/render/terminal/replay.js";
import { replay } from "../../src/replay/replay.js";
import { sealScene } from "../../src/scene/trust.js";
import { faultscene, fixture, scratch } from "../support/cli.js";
import { launch, packed, record, region, sceneWith } from "../support/execution.js";
import { describeWith, tool } from "../support/needs.js";
import { coreBytes, sectionHeaders } from "../vendors/nvidia/support.js";

const [IN, STARTS, OUT] = [0x7f8bf5e00000n, 0x7f8bf5e04000n, 0x7f8bf5e04800n];

/** The recorded core has no plain cubins, so its first module, one of the driver's, is made to stand for the kernel's. */
function coreWithPlainImage(): Buffer {
  const core = coreBytes("misaligned");
  const images = sectionHeaders(core).filter(({ kind }) => kind === 7);
  const own = images.find(({ offset, size }) => core.subarray(offset, offset + size).includes("sumRows"));
  const other = images.find((image) => image !== own);
  core.copy(core, other.at, own.at, own.at + 64);
  core.writeUInt32LE(0x80000006, other.at + 4);
  return core;
}

function misalignedScene({ core = coreWithPlainImage(), input = region(IN, new Float32Array(4096)) } = {}) {
  const starts = Int32Array.from({ length: 512 }, (_, at) => 4 * at + Number(at === 300));
  const regions = [input, region(STARTS, starts), region(OUT, new Float32Array(512))];
  const sumRows = launch("_Z7sumRowsPKfPKiPf", { grid: [4, 1, 1], blockDim: [128, 1, 1], ...packed(IN, STARTS, OUT) });
  return sceneWith(record([sumRows], regions), { core, regions });
}

function ptx(...kernels: string[]): string {
  const path = join(scratch(), "fixed.ptx");
  writeFileSync(path, `\ufeff.version 8.0\r\n${kernels.map((name) => `.visible .entry ${name}(\r\n`).join("")}`);
  return path;
}

describeWith(
  { "a C compiler on Linux": process.platform === "linux" ? tool("cc") : undefined },
  "replay on a stand-in driver",
  (found) => {
    const folder = scratch();
    const trusted = (options = {}, scene = misalignedScene()) => replay(scene.folder, { trust: true, ...options });
    function leaveCore(name: string) {
      writeFileSync(join(folder, "core"), coreBytes(name));
      vi.stubEnv("STAND_IN_CORE", join(folder, "core"));
    }
    beforeAll(() => {
      execFileSync(found["a C compiler on Linux"], [
        "-shared",
        "-fPIC",
        fixture("replay/driver.c"),
        "-o",
        join(folder, "libcuda.so.1"),
      ]);
    });
    beforeEach(() => {
      vi.stubEnv("LD_LIBRARY_PATH", folder);
      vi.stubEnv("XDG_STATE_HOME", folder);
      leaveCore("misaligned");
    });
    afterEach(() => vi.unstubAllEnvs());

    test("brings the fault back", async () => {
      const result = await trusted();
      expect(result).toMatchObject({
        kernel: "sumRows",
        reproduced: true,
        replayed: { category: "misaligned-address", frame: { line: 58 } },
      });
      expect(renderReplay(result, { colour: false })).toContain("reproduced: `sumRows` faulted again");
    });

    test("moves the pointers when the old addresses are refused, and says so", async () => {
      vi.stubEnv("STAND_IN_MOVES", "1");
      expect(await trusted()).toMatchObject({
        reproduced: true,
        addresses: "moved",
        notes: [expect.stringContaining("were moved")],
      });
      expect((await trusted({ set: ["arg1[300]=0"] })).replayed).toBeUndefined();
    });

    test("runs clean once the bad element is set", async () => {
      const result = await trusted({ set: ["arg1[300]=1200"] });
      expect(result).toMatchObject({ reproduced: false, replayed: undefined, changes: ["arg1[300]=1200"] });
      expect(renderReplay(result, { colour: false })).toContain("ran clean with arg1[300]=1200");
    });

    test("tells another fault from the recorded one", async () => {
      leaveCore("null-in-call-debug");
      expect(await trusted({ set: ["arg1[5]=100000000"] })).toMatchObject({
        reproduced: false,
        replayed: { category: "memory-fault" },
      });
    });

    test("gives up on a kernel that does not end", async () => {
      vi.stubEnv("STAND_IN_HANGS", "1");
      expect(await trusted({ timeoutSeconds: 0.1 })).toMatchObject({
        reproduced: false,
        replayed: { category: "hang" },
      });
    });

    test("fills a buffer that was not saved with zeros, and leaves a freed one unmapped", async () => {
      const unsaved = await trusted({}, misalignedScene({ input: region(IN, 16384, { name: "rows" }) }));
      expect(unsaved).toMatchObject({
        reproduced: true,
        notes: ["`rows` (16 KiB) was not saved; it is mapped and filled with zeros."],
      });
      const freed = await trusted({}, misalignedScene({ input: region(IN, 16384, { name: "rows", state: "freed" }) }));
      expect(freed.notes).toEqual(["`rows` had been freed, so nothing is mapped there."]);
    });

    test("takes another build by the kernel's name, if its parameters fit", async () => {
      expect((await trusted({ kernel: ptx("_Z4idlev", "_Z7sumRowsPfPiS_") })).changes).toEqual(["code from fixed.ptx"]);
      await expect(trusted({ kernel: ptx("_Z7sumRowsPKfPKiPfi") })).rejects.toThrow(
        "8, 8, 8, 4 bytes, and the recorded ones 8, 8, 8",
      );
      await expect(trusted({ kernel: ptx("a", "b") })).rejects.toThrow("has no one kernel named sumRows; it has a, b");
      await expect(trusted({ kernel: fixture("replay/driver.c") })).rejects.toThrow("neither a cubin nor PTX");
    });

    test("asks for a build when the core has no plain cubin", async () => {
      await expect(trusted({}, misalignedScene({ core: coreBytes("misaligned") }))).rejects.toThrow(
        /skip_nonrelocated_elf_images.*--kernel/,
      );
    });

    test("runs a scene without --trust only if it was recorded here", async () => {
      const scene = misalignedScene();
      expect(faultscene(["replay", scene.folder])).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("--trust"),
      });
      sealScene(scene.folder, scene.manifest.created);
      expect((await replay(scene.folder)).reproduced).toBe(true);
    });
  },
);

test("replay says what is wrong with a path that is no scene", () => {
  expect(faultscene(["replay", scratch()])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("is not a scene or a bundle"),
  });
});
