import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { memorySource } from "../../../../src/formats/bytes.js";
import { Core } from "../../../../src/vendors/nvidia/dump/core.js";
import { findFaults } from "../../../../src/vendors/nvidia/dump/fault.js";
import { scratch } from "../../../support/cli.js";
import { describeWith, shared, tool } from "../../../support/needs.js";
import { coreBytes, explainBytes } from "../support.js";

/** cuda-gdb crashes on a core whose warp has exited, and refuses one that was cut short. */
const UNREADABLE = ["int32-overflow", "stalled"];

function compare(cudaGdb: string, bytes: Buffer) {
  const core = new Core(memorySource(bytes, "core"));
  const { finding } = explainBytes(bytes);
  const [fault] = findFaults(core);
  const sm = fault?.multiprocessor ?? core.devices[0].multiprocessors.find((each) => each.blocks().length > 0);
  const warp = fault?.resident.warp ?? sm.blocks()[0].warps()[0];
  const lane = warp.lanes().at(-1);
  const registers = {
    ...Object.fromEntries(lane.registers().map((value, at) => [`R${at}`, value])),
    ...Object.fromEntries(
      lane
        .predicates()
        .slice(0, 7)
        .map((value, at) => [`P${at}`, value]),
    ),
    ...Object.fromEntries(
      warp
        .uniformRegisters()
        .slice(0, 63)
        .map((value, at) => [`UR${at}`, value]),
    ),
  };

  const path = join(scratch(), "core");
  writeFileSync(path, bytes);
  const commands = [
    `target cudacore ${path}`,
    `cuda device 0 sm ${sm.id} warp ${warp.id} lane ${lane.id}`,
    "echo ====\\n",
    "cuda block thread",
    "p/x $pc",
    "p/x $errorpc",
    "info cuda kernels",
    `info registers ${Object.keys(registers).join(" ")}`,
  ];
  const { stdout } = spawnSync(cudaGdb, ["-nx", "-batch", ...commands.flatMap((command) => ["-ex", command])], {
    encoding: "utf8",
  });
  rmSync(path);
  const said = stdout.split("====")[1];

  expect(said).toContain(`block (${finding.block}), thread (${lane.thread})`);
  expect(said).toContain(`$1 = 0x${lane.pc.toString(16)}\n`);
  if (warp.errorPc !== undefined) expect(said).toContain(`$2 = ${finding.warp.pc}\n`);
  expect(said).toMatch(
    new RegExp(
      `\\(${finding.kernel.grid}\\) +\\(${finding.kernel.blockDim}\\) .*${finding.kernel.name.split("<")[0]}\\b`,
    ),
  );
  const theirs = [...said.matchAll(/^(U?[RP]\d+) +(0x[\da-f]+)/gm)].map(([, name, value]) => [name, Number(value)]);
  expect(Object.fromEntries(theirs)).toEqual(registers);
}

describeWith({ "cuda-gdb": tool("cuda-gdb") }, "cuda-gdb agrees on kernel, block, PC and registers", (found) => {
  test.each(["misaligned", "assert", "trap", "hang", "null-in-call-debug"])("%s", (name) =>
    compare(found["cuda-gdb"], coreBytes(name)),
  );
});

describeWith(
  { "cuda-gdb": tool("cuda-gdb"), "../shared/cores": shared("cores") },
  "cuda-gdb agrees on the recorded cores",
  (found) => {
    const folder = found["../shared/cores"];
    test.each(readdirSync(folder).filter((name) => !UNREADABLE.includes(name)))("%s", (name) =>
      compare(found["cuda-gdb"], execFileSync("xz", ["-dc", join(folder, name, "core.xz")], { maxBuffer: 1 << 30 })),
    );
  },
);
