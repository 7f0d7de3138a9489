import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openRecord } from "../../../../src/execution/record.js";
import { resolveLaunch } from "../../../../src/execution/resolved-launch.js";
import { fileSource, readAll } from "../../../../src/formats/bytes.js";
import { FRAMEWORK_SIGNATURES } from "../../../../src/frameworks/signatures.js";
import { openScene } from "../../../../src/scene/open.js";
import { Core } from "../../../../src/vendors/nvidia/dump/core.js";
import { findFaults, kernelOf } from "../../../../src/vendors/nvidia/dump/fault.js";
import { diagnose } from "../../../../src/vendors/nvidia/explain/analysis/diagnose.js";
import { explainFault } from "../../../../src/vendors/nvidia/explain/findings.js";
import { launchSite } from "../../../../src/vendors/nvidia/explain/site.js";
import { Cubin } from "../../../../src/vendors/nvidia/isa/cubin.js";
import { fixture } from "../../../support/cli.js";
import { survivesDamage } from "../../../support/damage.js";
import { unpacked } from "../../../support/scenes.js";

describe("a cubin as it was built", () => {
  const folder = join(unpacked(fixture("scenes", "padding-expert.tar.gz")), "padding-expert");
  const scene = openScene(folder);
  const source = fileSource(join(folder, "core.nvcudmp"));
  const [fault] = findFaults(new Core(source));
  const { symbol, entry, code: loaded } = kernelOf(fault)!;
  const plain = Cubin.plain(loaded.image!);
  const kernel = plain.kernels.find(({ name }) => name === symbol)!;

  test("gives the code, frames and parameters that the core's copy does", () => {
    const offsets = Array.from({ length: kernel.size / 16 }, (_, at) => BigInt(16 * at));
    const frames = offsets.map((offset) => plain.framesAt(kernel.value + offset));
    expect(frames).toEqual(offsets.map((offset) => loaded.framesAt(entry + offset)));
    expect(frames[0][0].line).toBeGreaterThan(0);
    expect(plain.codeAt(kernel.value)).toEqual({ start: kernel.value, bytes: loaded.codeAt(entry)!.bytes });
    expect(plain.layoutOf(symbol)).toEqual(loaded.layoutOf(symbol));
  });

  test("and the execution record give the cause with no core", () => {
    const inputs = { scene, record: openRecord(scene), logFindings: [], frameworks: FRAMEWORK_SIGNATURES, notes: [] };
    const site = launchSite(plain, resolveLaunch(inputs, { symbol, code: plain }));
    const { cause } = diagnose({ ...site, fault: "address", pc: fault.pc! - entry + kernel.value });
    expect(cause?.element).toBeDefined();
    expect(cause?.element).toEqual(explainFault(source, scene, []).finding?.causes?.[0]?.element);
  });

  test("gives an InputError at worst when it is damaged", async () => {
    await survivesDamage(readAll(loaded.image!), (damaged) => {
      const cubin = Cubin.plain(damaged);
      return [cubin.codeAt(kernel.value), cubin.framesAt(kernel.value), cubin.layoutOf(symbol)];
    });
  });
});
