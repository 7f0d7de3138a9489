import fc from "fast-check";
import { expect, test } from "vitest";
import { gpuErrors } from "../../../../src/vendors/nvidia/health/errors.js";

const BOOT = "2026-01-01T00:00:00,000000+00:00 NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.82.07\n";
const xid = (number: number, bus = "0000:3b:00") =>
  `2026-01-05T10:11:12,000000+00:00 NVRM: Xid (PCI:${bus}): ${number}, pid=7, name=python, text\n`;
const OTHER_GPU = "GPU-b, 00000000:5E:00.0, Enabled, 9, 9, Yes, Yes\n";

function errorsOf(state: string, log: string, uuid = "GPU-a") {
  const ecc = `${OTHER_GPU}GPU-a, 00000000:3B:00.0, ${state}\n`;
  const { facts, ...rest } = gpuErrors((tool) => (tool.startsWith("dmesg") ? log : ecc), uuid);
  return { ...rest, text: facts.map(({ value }) => value).join(" | ") };
}

test.each([
  ["Enabled, 0, 0, No, No", BOOT + xid(31) + xid(48, "0000:5e:00"), false, true, /^0 unc.*no failure .*\(only 31\)$/],
  ["Enabled, 12, 0, No, No", BOOT, false, true, /0 uncorrected and 12 corrected/],
  ["Enabled, 0, 2, No, No", BOOT, true, true, /^2 uncorrected/],
  ["Enabled, 0, 0, Yes, No", BOOT, true, true, /wait for a reset/],
  ["Enabled, 0, 0, No, No", xid(94) + xid(45), true, false, /failed: 94 at 2026-01-05 10:11$/],
  ["Enabled, 0, 0, No, No", xid(13), false, false, /in what is left of the kernel log/],
  ["Enabled, 0, 0, No, No", "dmesg: read kernel buffer failed: Operation not permitted\n", false, false, /not known/],
  ["Disabled, [N/A], [N/A], [N/A], [N/A]", BOOT, false, false, /^off/],
  ["[N/A], [N/A], [N/A], [N/A], [N/A]", BOOT, false, false, /gives no counts/],
])("a GPU's own errors, and no other's: %s %#", (state, log, isUnhealthy, isWhole, text) => {
  expect(errorsOf(state, log)).toEqual({ isUnhealthy, isWhole, text: expect.stringMatching(text) });
});

test("of several GPUs, none stands for one that is not listed", () => {
  expect(errorsOf("Enabled, 0, 5, No, No", BOOT, "GPU-c")).toMatchObject({ isUnhealthy: false, text: "not known" });
});

test("no other text condemns a GPU", () => {
  const check = (log: string) => !errorsOf("Enabled, 0, 0, No, No", log).isUnhealthy;
  fc.assert(fc.property(fc.string({ unit: "binary" }), check), { seed: 1 });
});
