"""PyTorch and Triton code of our own with the mechanisms of fixed public bugs. Usage: public.py <name>

Each prints one line, "truth {json}", before it fails: the answer that a report must agree with.
`writer` is the earlier kernel that stored the bad value, and a WRITER comment marks its launch.
"""

import ctypes
import json
import sys

import torch
import triton
import triton.language as tl

KEPT = []  # What outlives a step in a real program: weights, caches, graphs and their inputs.
BF16 = {"dtype": torch.bfloat16, "device": "cuda"}
INT32 = {"dtype": torch.int32, "device": "cuda"}


def truth(**facts):
    print("truth", json.dumps(facts), flush=True)


def unmapped(address):
    base, size = ctypes.c_uint64(), ctypes.c_size_t()
    find = ctypes.CDLL("libcuda.so.1").cuMemGetAddressRange_v2
    return find(ctypes.byref(base), ctypes.byref(size), ctypes.c_uint64(address)) != 0


def at_edge(shape, dtype, offset):
    """A tensor with nothing mapped `offset` bytes from its start. A near miss faults only in such a layout."""
    for _ in range(4):
        KEPT.append(torch.zeros(shape, dtype=dtype, device="cuda"))
        if unmapped(KEPT[-1].data_ptr() + offset):
            return KEPT[-1]
    sys.exit("setup: the neighbouring memory is mapped")


def keep_working():
    """Later launches, so that PyTorch raises the error far from its cause."""
    x = torch.ones(64, 64, device="cuda")
    for _ in range(20):
        x = torch.relu(x + 1) / 2
    print(x.sum().item())


@triton.jit
def decode_scores(q, keys, kv_starts, kv_indices, scores, token_stride, DIM: tl.constexpr, BLOCK: tl.constexpr):
    request, head = tl.program_id(0), tl.program_id(1)
    first, last = tl.load(kv_starts + request), tl.load(kv_starts + request + 1)
    dims = tl.arange(0, DIM)
    query = tl.load(q + (request * tl.num_programs(1) + head) * DIM + dims).to(tl.float32)
    for start in range(first, last, BLOCK):
        places = start + tl.arange(0, BLOCK)
        inside = places < last
        slots = tl.load(kv_indices + places, inside, 0)
        offsets = slots[:, None] * token_stride + head * DIM + dims[None, :]
        tile = tl.load(keys + offsets, inside[:, None], 0)  # FAULT triton-slot-overflow
        tl.store(scores + places * tl.num_programs(1) + head, tl.sum(tile * query[None, :], 1), inside)


# A slot near the end of a large cache is valid, but it is an int32, and so is its product with the stride.
# https://github.com/sgl-project/sglang/pull/9344
def triton_slot_overflow():
    q, scores = torch.randn(4, 8, 128, **BF16), torch.empty(400, 8, device="cuda")
    starts, indices = torch.tensor([0, 90, 200, 330, 400], **INT32), torch.randint(0, 2_000_000, (400,), **INT32)
    slot = 2_100_000
    keys = at_edge((2_120_000, 8, 128), torch.bfloat16, (slot * 1024 - 2**32) * 2)

    def step():
        decode_scores[(4, 8)](q, keys, starts, indices, scores, 1024, DIM=128, BLOCK=32)  # LAUNCH triton-slot-overflow

    step()
    graph = torch.cuda.CUDAGraph()
    KEPT.extend([step, graph])
    with torch.cuda.graph(graph):
        step()
    graph.replay()
    indices[275] = slot
    truth(
        kernel="decode_scores", category="memory-fault", access="read", argument=1, name="keys", cause="int32-overflow"
    )
    graph.replay()


@triton.jit
def rms_norm(x, weight, out, width, BLOCK: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row * width + columns, inside, 0).to(tl.float32)
    gain = tl.load(weight + columns)  # FAULT triton-unmasked-weight
    tl.store(out + row * width + columns, values * tl.rsqrt(tl.sum(values * values) / width + 1e-6) * gain, inside)


# Only the weight's load has no mask, which shows with a width of 1536 and the last weight of a flat buffer.
# https://github.com/svg-project/Sparse-VideoGen/pull/74
def triton_unmasked_weight():
    x, out = torch.randn(48, 1536, **BF16), torch.empty(48, 1536, **BF16)
    rms_norm[(48,)](x, torch.ones(2048, **BF16), out, 1536, BLOCK=2048)
    weight = at_edge(17 * 2**20, torch.bfloat16, 34 * 2**20)[-1536:]
    truth(kernel="rms_norm", category="memory-fault", access="read", argument=1, name="weight")
    rms_norm[(48,)](x, weight, out, 1536, BLOCK=2048)  # LAUNCH triton-unmasked-weight


@triton.jit
def recover_tokens(target, draft, tokens, vocab, BLOCK: tl.constexpr):
    request, ids = tl.program_id(0), tl.arange(0, BLOCK)
    at, inside = request * vocab + ids, ids < vocab
    scores = tl.maximum(tl.load(target + at, inside, 0) - tl.load(draft + at, inside, 0), 0)
    tl.store(tokens + request, tl.max(tl.where(scores == tl.max(scores), ids, 0)))


# Where every score is 0, a lane of the tile's padding wins the tie, and its id goes into the next step's embedding.
# https://github.com/vllm-project/vllm/pull/44744
def torch_padding_token():
    embed = torch.nn.Embedding(10000, 512, **BF16)
    target, draft = (torch.randn(24, 10000, device="cuda").softmax(1) for _ in range(2))
    draft[13] = target[13]
    tokens = torch.empty(24, dtype=torch.int64, device="cuda")
    truth(category="device-assert", badElement=[13], badValue=16383, writer="recover_tokens")
    recover_tokens[(24,)](target, draft, tokens, 10000, BLOCK=16384, num_warps=16)  # WRITER torch-padding-token
    KEPT.append(embed(tokens))  # LAUNCH torch-padding-token


@triton.jit
def new_token_slots(token_table, prefix_lens, slots, table_stride, DRAFT: tl.constexpr):
    request, steps = tl.program_id(0), tl.arange(0, DRAFT)
    prefix = tl.load(prefix_lens + request)
    found = tl.load(token_table + request * table_stride + prefix + steps)  # FAULT triton-short-lengths
    tl.store(slots + request * DRAFT + steps, found)


# The lengths are those of an earlier batch, one request shorter, so the last length is the next tensor's first float.
# https://github.com/sgl-project/sglang/pull/4100
def triton_short_lengths():
    prefix_lens, temperatures = torch.randint(1, 4000, (128,), **INT32), torch.full((129,), 0.7, device="cuda")
    assert temperatures.data_ptr() == prefix_lens.data_ptr() + prefix_lens.nbytes, (
        "setup: the tensors are not neighbours"
    )
    KEPT.extend([prefix_lens, temperatures])
    slots = torch.empty(129, 4, **INT32)
    token_table = at_edge((256, 4096), torch.int32, (128 * 4096 + 0x3F333333) * 4)
    truth(
        kernel="new_token_slots",
        category="memory-fault",
        access="read",
        argument=0,
        name="token_table",
        block=[128, 0, 0],
    )
    new_token_slots[(129,)](token_table, prefix_lens, slots, 4096, DRAFT=4)  # LAUNCH triton-short-lengths


# The host fills its pinned buffer for the next step before this step's copy of it has run.
# https://github.com/vllm-project/vllm-ascend/pull/12071
def torch_pinned_reuse():
    staged = torch.zeros(4, dtype=torch.int64).pin_memory()
    last_tokens = torch.zeros(4, dtype=torch.int64, device="cuda")
    batches = [[30, 61, 90, 127], [17, 40, 77, 95], [12, 50, 81, 210]]
    states = [torch.randn(ends[-1] + 1, 1024, **BF16) for ends in batches]
    KEPT.extend([staged, last_tokens, states])
    for step, (ends, hidden) in enumerate(zip(batches, states)):
        staged.numpy()[:] = ends
        if step == 1:
            truth(category="device-assert", badElement=[3], badValue=210)
            torch.cuda._sleep(1_000_000_000)  # The model's layers.
        last_tokens.copy_(staged, non_blocking=True)  # WRITER torch-pinned-reuse
        KEPT.append(hidden[last_tokens])  # LAUNCH torch-pinned-reuse
        if step == 0:
            torch.cuda._sleep(1)  # Loading a kernel may wait for the GPU, so each is loaded here.
            torch.cuda.synchronize()


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1].replace("-", "_")]()
    keep_working()
