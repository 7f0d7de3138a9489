"""Runs the demo's kernel through whichever libcuda.so.1 is found: the stand-in beside this file, or a real one.

As a program, it faults: `python3 gpu.py`.
"""

import ctypes
from pathlib import Path

PTX = Path(__file__).resolve().parents[3] / "assets/demo/read_pages.ptx"
PAGES, PAGE_SIZE, ROWS = 16, 32, 64
BAD_ROW, BAD_PAGE = 37, 900_000_000
SPIN = -1  # the stand-in's kernel never finishes with this page


class Gpu:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.get("cuDevicePrimaryCtxRetain", 0))
        line_info = (ctypes.c_int * 1)(13), (ctypes.c_uint64 * 1)(1)
        module = self.get("cuModuleLoadDataEx", PTX.read_bytes(), 1, *line_info)
        self.kernel = self.get("cuModuleGetFunction", module, b"_Z10read_pagesPKfPKiPfi")
        sizes = [4 * PAGES * PAGE_SIZE, 4 * ROWS, 4 * ROWS * PAGE_SIZE]
        self.cache, self.page_table, self.out = (self.get("cuMemAlloc_v2", ctypes.c_size_t(size)) for size in sizes)
        self.upload(self.cache, ctypes.c_float, [at / PAGE_SIZE for at in range(PAGES * PAGE_SIZE)])

    def call(self, name, *arguments):
        status = getattr(self.driver, name)(*arguments)
        if status == 700:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        if status:
            raise RuntimeError(f"{name} gave {status}")

    def get(self, name, *arguments):
        result = ctypes.c_uint64()
        self.call(name, ctypes.byref(result), *arguments)
        return result

    def upload(self, address, kind, values):
        self.call("cuMemcpyHtoD_v2", address, (kind * len(values))(*values), ctypes.c_size_t(4 * len(values)))

    def launch(self, page=BAD_ROW % PAGES):
        """`page` goes in row 37 of the page table."""
        self.upload(self.page_table, ctypes.c_int, [page if row == BAD_ROW else row % PAGES for row in range(ROWS)])
        values = [self.cache, self.page_table, self.out, ctypes.c_int(PAGE_SIZE)]
        parameters = (ctypes.c_void_p * 4)(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", self.kernel, ROWS, 1, 1, PAGE_SIZE, 1, 1, 0, None, parameters, None)

    def synchronize(self):
        self.call("cuCtxSynchronize")

    def fault(self):
        self.launch(BAD_PAGE)
        self.synchronize()


if __name__ == "__main__":
    Gpu().fault()
