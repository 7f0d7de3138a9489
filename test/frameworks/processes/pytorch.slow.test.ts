import { join } from "node:path";
import { expect, test } from "vitest";
import { explainJson, faultscene, scratch } from "../../support/cli.js";
import { condaTool, describeWith } from "../../support/needs.js";
import { libraryOf, programOf } from "./support.js";

// With no GPU, PyTorch makes a storage for one but no tensor. So a tensor's storage gets its device from such a one.
const PROGRAM = `
import ctypes, sys, torch
ext, libc = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
page = libc.mmap(None, 4096, 0, 0x22, -1, 0)
cpu, cuda = (torch._C._construct_storage_from_data_pointer(page, torch.device(name), 128) for name in ("cpu", "cuda:1"))
def on_device():
    tensor = torch.empty(0).set_(cpu)
    ctypes.memmove(cpu._cdata + 40, cuda._cdata + 40, 2)
    return tensor
def collate(rows):
    batch = on_device()
    ext.first(ctypes.c_void_p(page))
try:
    list(torch.utils.data.DataLoader([1], collate_fn=collate, num_workers=1, multiprocessing_context="fork"))
except RuntimeError:
    lengths = on_device()
    ext.first(ctypes.c_void_p(page))
`;

describeWith({ PyTorch: condaTool("python", "python") }, "crashes under PyTorch", ({ PyTorch }) => {
  test("name the tensor on the device, in a dataloader's worker and in a module", () => {
    const cwd = scratch();
    const library = libraryOf("int first(const int *values) { return values[2]; }\n");
    const done = faultscene(["run", "--out", "out", "--", PyTorch, programOf(PROGRAM), library], { cwd });
    expect([done.signal, done.stderr]).toEqual(["SIGSEGV", expect.stringContaining("segmentation fault encountered")]);
    const causes = explainJson(join(cwd, "out")).findings.map(({ cause }) => cause?.text.replace(/,.*/, ""));
    expect(causes).toEqual(["`batch` is on cuda:1", "`lengths` is on cuda:1"]);
  });
});
