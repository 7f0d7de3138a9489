import triton
import triton.language as tl


@triton.jit
def total(values, out, count, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(out, tl.sum(tl.where(at < count, tl.load(values + at, volatile=True), 0)))


@triton.jit
def gather_through(address, out):
    tl.store(out, tl.load(address.to(tl.pointer_type(tl.float32))))
