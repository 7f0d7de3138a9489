import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { explain } from "../../../../src/explain/explain.js";
import { renderTerminal } from "../../../../src/render/terminal/report.js";
import { describeWith, shared } from "../../../support/needs.js";
import { explainText } from "../support.js";

const STAMP = "[PID: 7] 2026-01-05-09:30:10.100.000";
const PROCESS = "[ERROR] 2026-01-05-09:30:10 (PID:7, Device:3, RankID:5) ERR00100 PTA call acl api failed";
const call = (name: string, code: number) =>
  `RuntimeError: run:depend.ts:1 NPU function error: ${name}, error code is ${code}`;
const hccl = (code: number) =>
  `RuntimeError: create:depend.ts:1 HCCL function error: hcclCommInitRootInfoConfig(n), error code is ${code}`;
const plog = (level: string, text: string) =>
  `[${level}] RUNTIME(7,python):2026-01-05-09:30:10.100.000 [api.cc:1]7 Call:${text}`;
const NO_CONTEXT = "        rtGetDevMsg execute failed, reason=[context pointer null][FUNC:F][FILE:f.cc][LINE:1]";

describe("a failed call is one finding", () => {
  it.each<[string, string[], string, string]>([
    [
      "a late report of a core error",
      ["RuntimeError: ACL stream synchronize failed, error code:507035"],
      "trap",
      "507035",
    ],
    [
      "a refused argument with no return code",
      [PROCESS, `EE1001: ${STAMP} The argument is invalid.Reason: Memory async failed, kind=1 is invalid!`],
      "launch-config",
      "Memory async failed",
    ],
    [
      "a refused argument that only trails the error",
      [call("aclrtMalloc", 207001), `EE1001: ${STAMP} The argument is invalid.Reason:${NO_CONTEXT}`],
      "out-of-memory",
      "207001",
    ],
    ["a core timeout", [call("AclrtSynchronizeDevice", 507014), PROCESS], "hang", "507014"],
    [
      "a result with no code",
      ["  Message info[0]:RTS_HWTS: aicore exception, slot_id=31, stream_id=3"],
      "trap",
      "507015",
    ],
    [
      "PyTorch's allocator",
      ["RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB (NPU 1; 60.97 GiB total capacity)"],
      "out-of-memory",
      "2.00 GiB",
    ],
    [
      "the driver's allocator",
      [
        "[ERROR] aclrtSetDevice(id) failed: 507033",
        `${STAMP} Memory_Allocation_Failure(EL0004): Failed to allocate memory.`,
        NO_CONTEXT,
      ],
      "out-of-memory",
      "could not be allocated",
    ],
    [
      "MindSpore's allocator",
      [
        "RuntimeError: Device(id:0) memory isn't enough and alloc failed, kernel name: Add",
        "mindspore/ccsrc/plugin/device/ascend/pool.cc:1",
      ],
      "out-of-memory",
      "MindSpore",
    ],
    [
      "graph capture",
      [
        call("AclmdlRICaptureBegin", 207005),
        PROCESS,
        `EE9999${STAMP} (EE9999):  [SqCqManage]Alloc sq cq fail, stream_id=1984`,
      ],
      "out-of-memory",
      "streams",
    ],
    [
      "a wait inside a capture",
      ["synchronize stream failed, runtime result = 107027[FUNC:F][FILE:f.cc][LINE:1]"],
      "launch-config",
      "captured",
    ],
    [
      "too large a grid",
      [`EE1001: ${STAMP} The argument is invalid.Reason: coreDim=131072 can't be greater than UINT16_MAX.`],
      "launch-config",
      "65535",
    ],
    [
      "an operator's argument",
      [call("call aclnnCat failed", 161002), PROCESS, `${STAMP} AclNN_Parameter_Error(EZ1001): dim 1 differs.`],
      "launch-config",
      "refused",
    ],
    [
      "HCCL's buffer",
      [
        call("call aclnnMoeDispatch failed", 561002),
        `EZ9999: ${STAMP} HCCL_BUFFSIZE is too SMALL, 609MB`,
        "       MoeDispatch do tiling failed, ret is -1.",
      ],
      "launch-config",
      "buffer",
    ],
    ["ATB", ["RuntimeError: PagedAttentionOperation setup failed!"], "launch-config", "PagedAttentionOperation"],
    [
      "a missing kernel",
      [
        "RuntimeError: call aclnnCast failed, detail:EZ9999: Inner Error!",
        `EZ9999: ${STAMP} Op Cast does not has any binary.`,
      ],
      "install",
      "no kernel",
    ],
    [
      "a missing operator",
      ["RuntimeError: aclnnFoo or aclnnFooGetWorkspaceSize not in libopapi.so, or libopapi.sonot found."],
      "missing-api",
      "aclnnFoo",
    ],
    [
      "an unsupported operator",
      [`EZ3002: ${STAMP} Optype [TransData] of Ops kernel [AIcoreEngine] is unsupported.`],
      "missing-api",
      "TransData",
    ],
    [
      "the operator compiler",
      [`${STAMP} Failure_to_Compile_Op(E40021): Failed to compile Op [Cast_2,].`],
      "compile-error",
      "Cast_2",
    ],
    [
      "the AI CPU",
      [
        call("Synchronize", 507018),
        "       Aicpu kernel execute failed, device_id=0, stream_id=2, task_id=9, fault op_name=Index[FUNC:F][FILE:f.cc][LINE:1]",
      ],
      "trap",
      "AI CPU",
    ],
    [
      "a DMA error",
      [
        call("Synchronize", 507001),
        "        The error from device(chipId:0, dieId:0), serial number is 9. there is a sdma error, sdma channel is 2",
      ],
      "memory-fault",
      "DMA",
    ],
    [
      "a lost device",
      [
        `${STAMP} Device_Absent/Abnormal(EL0001): Device not found or invalid.`,
        "        Device[1] lost heartbeat.[FUNC:F][FILE:f.cc][LINE:1]",
      ],
      "hardware",
      "heartbeat",
    ],
    ["HBM", [call("Synchronize", 507054)], "hardware", "ECC"],
    [
      "a collective",
      [call("Synchronize", 507048), PROCESS, `EI0002: ${STAMP} The wait execution of the Notify register times out.`],
      "hang",
      "waiting for another rank",
    ],
    ["HCCL's port", [hccl(11), `EJ0003: ${STAMP} Failed to bind the IP port.`], "communication", "port"],
    [
      "HCCL's connection",
      [hccl(9), `${STAMP} Communication_Error_Get_Socket(EI0006): Getting socket times out.`],
      "communication",
      "connect",
    ],
    [
      "HCCL with only a code",
      [hccl(9), "[ERROR] 2026-01-05-09:30:10 (PID:7, Device:0, RankID:0) ERR02200 DIST call hccl api failed."],
      "communication",
      "a timeout",
    ],
    [
      "a missing library",
      ["ImportError: libatb.so: cannot open shared object file: No such file or directory"],
      "install",
      "libatb.so",
    ],
    [
      "mismatched libraries",
      ["ImportError: /lib/torch_npu/lib/libtorch_npu.so: undefined symbol: _ZN3atb6CreateEv"],
      "install",
      "libtorch_npu.so",
    ],
    ["an old torch_npu", ["AttributeError: module 'torch_npu' has no attribute 'npu_swiglu'"], "install", "npu_swiglu"],
    [
      "CANN's Python modules",
      [
        call("AclSetCompileopt(mode)", 500001),
        PROCESS,
        `EC0010: ${STAMP} Failed to import Python module [No module named 'decorator'].`,
      ],
      "install",
      "Python module",
    ],
    ["an unknown chip", ["RuntimeError: Unsupported soc version: Ascend310B4"], "install", "chip"],
  ])("for %s", async (_, lines, category, words) => {
    const { findings } = await explainText(lines);
    expect(findings).toMatchObject([{ category, vendor: "ascend", summary: expect.stringContaining(words) }]);
  });

  it("with the block as its evidence, and the operator, process and caller that it names", async () => {
    const block = [call("call aclnnCat failed", 161002), PROCESS, `EZ1001: ${STAMP} dim 1 differs.`];
    const { findings } = await explainText([
      "Traceback (most recent call last):",
      '  File "train.py", line 9, in step',
      ...block,
      "next step",
    ]);
    expect(findings[0]).toMatchObject({
      kernel: { name: "aclnnCat" },
      process: { pid: 7, device: 3, rank: 5, stack: [{ file: "train.py", line: 9 }] },
    });
    expect(findings[0]?.evidence.map(({ text }) => text).sort()).toEqual(block.toSorted());
  });
});

it.each([
  [
    "torch_npu's line after any exception",
    "[ERROR] 2026-01-05-09:30:10 (PID:7, Device:-1, RankID:-1) ERR99999 UNKNOWN applicaiton exception",
  ],
  ["a probe for a feature", plog("ERROR", "ErrCode=207000, desc=[feature not support]")],
  ["a failure that CANN handles", plog("WARNING", "ErrCode=207001, desc=[driver error:out of memory]")],
  ["a fallback", "Warning: aclnnFoo or aclnnFooGetWorkspaceSize not in libopapi.so. Will call the older operator."],
  ["an optional import", "WARNING: libhccl.so: cannot open shared object file: No such file or directory"],
  ["another program's number", "request failed, error code 507035"],
  ["a host assertion", "app: main.c:7: main: Assertion `n > 0' failed."],
])("finds nothing in %s", async (_, line) => expect((await explainText(line)).findings).toEqual([]));

describeWith({ cases: shared("cases"), logs: shared("data/ascend/logs") }, "real logs", ({ cases, logs }) => {
  const folders = [cases, logs].flatMap((parent) =>
    readdirSync(parent)
      .filter((name) => parent === logs || name.startsWith("ascend-"))
      .map((name) => [name, join(parent, name)]),
  );

  it.each(folders)("%s", async (_, folder) => {
    const { category, kernel, facts } = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
    const report = await explain(
      readdirSync(folder)
        .filter((name) => name !== "expected.json")
        .map((name) => join(folder, name)),
    );
    expect(report.findings[0]?.category ?? "none").toBe(category);
    if (kernel) expect(report.findings[0]?.kernel?.name).toBe(kernel);
    for (const fact of category === "none" ? [] : facts) expect(renderTerminal(report)).toContain(fact);
  });
});
