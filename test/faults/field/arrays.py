"""CuPy and JAX faults as they occur in real code. Usage: arrays.py <name>"""

import json
import os
import sys

LOOK_UP = """
extern "C" __global__ void look_up(const float* palette, const long long* pixels, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = palette[pixels[i]];
}
"""


def truth(**facts):
    print("truth", json.dumps(facts), flush=True)


def cupy_raw_kernel():
    """The pixels are int32 and the kernel reads int64, so two of them make one index."""
    import cupy
    import numpy

    host = numpy.zeros(4096, dtype=numpy.int32)
    host[2 * 700 + 1] = 200
    palette, pixels, out = cupy.ones(256, dtype=cupy.float32), cupy.asarray(host), cupy.zeros(2048, dtype=cupy.float32)
    truth(
        kernel="look_up",
        category="memory-fault",
        access="read",
        bytes=4,
        argument=0,
        block=[5, 0, 0],
        thread=[60, 0, 0],
        address=hex(palette.data.ptr + 4 * (200 << 32)),
        badElement=[700],
        badValue=200 << 32,
    )
    kernel = cupy.RawKernel(LOOK_UP, "look_up")
    kernel((16,), (128,), (palette, pixels, out, numpy.int32(2048)))  # LAUNCH cupy-raw-kernel
    print(out.sum())


def jax_pallas():
    """JAX clamps an index that is out of range, and Pallas does not."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    def take_rows(rows, table, out):
        at = pallas.program_id(0)
        out[at, :] = table[rows[at], :]  # FAULT jax-pallas

    rows = numpy.arange(32, dtype=numpy.int32)
    rows[19] = 7_000_000
    take = pallas.pallas_call(
        take_rows,
        out_shape=jax.ShapeDtypeStruct((32, 256), numpy.float32),
        grid=(32,),
        name="take_rows",
        compiler_params=triton.CompilerParams(),
    )
    truth(
        kernelContains="take_rows",
        category="memory-fault",
        access="read",
        argument=1,
        block=[19, 0, 0],
        badElement=[19],
        badValue=7_000_000,
    )
    print(take(rows, numpy.ones((64, 256), numpy.float32)).sum())  # LAUNCH jax-pallas


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
