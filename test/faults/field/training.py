"""Triton and PyTorch faults as they occur in real code. Usage: training.py <name>"""

import json
import sys

import torch
import triton
import triton.language as tl


def truth(**facts):
    print("truth", json.dumps(facts), flush=True)


@triton.jit
def row_rms(hidden, out, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    values = tl.load(hidden + row * width + columns)  # FAULT triton-missing-mask
    values = tl.where(columns < width, values, 0.0)
    tl.store(out + row, tl.sqrt(tl.sum(values * values) / width))


def triton_missing_mask():
    """The block is a power of two and the row is not. Only the last row has nothing after it."""
    out = torch.zeros(2048, device="cuda")
    hidden = torch.ones(2048, 5120, device="cuda")
    end = hidden.data_ptr() + hidden.nbytes
    truth(
        kernel="row_rms",
        category="memory-fault",
        access="read",
        argument=0,
        name="hidden",
        block=[2047, 0, 0],
        cause="missing-bounds-check",
        addressRange=[hex(end), hex(end + 4 * 3072)],
        shape=[2048, 5120],
        dtype="float32",
    )
    row_rms[(2048,)](hidden, out, 5120, BLOCK=8192)  # LAUNCH triton-missing-mask
    print(out.sum().item())


def torch_compile_positions():
    """A sequence is one longer than the table of positions."""

    @torch.compile
    def embed(table, positions):
        return torch.nn.functional.gelu(torch.nn.functional.embedding(positions, table)) * 2

    table = torch.ones(512, 256, device="cuda")
    positions = torch.arange(513, device="cuda")
    truth(kernelContains="triton_", category="device-assert", badElement=[512], badValue=512, shape=[512, 256])
    print(embed(table, positions).sum().item())  # LAUNCH torch-compile-positions


def torch_backward():
    """A loader refills the labels' buffer between the forward and the backward pass, unseen by autograd."""
    logits = torch.ones(64, 1000, device="cuda", requires_grad=True)
    labels = (torch.arange(64, device="cuda") * 7).unsqueeze(1)
    loss = logits.gather(1, labels).sum()
    labels.data[41, 0] = -100
    truth(kernelContains="scatter_gather", category="device-assert", badElement=[[41, 0], [41]], badValue=-100)
    loss.backward()
    print(logits.grad.sum().item())


@triton.jit
def embedding_backward(grad_out, tokens, grad_weight, width, BLOCK: tl.constexpr):
    position = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    token = tl.load(tokens + position)
    grad = tl.load(grad_out + position * width + columns, mask=columns < width)
    tl.atomic_add(grad_weight + token * width + columns, grad, mask=columns < width)  # FAULT triton-backward


class MaskedEmbedding(torch.autograd.Function):
    @staticmethod
    def forward(context, weight, tokens):
        context.save_for_backward(weight, tokens)
        return weight[tokens.clamp(max=len(weight) - 1)]

    @staticmethod
    def backward(context, grad_out):
        weight, tokens = context.saved_tensors
        grad = torch.zeros_like(weight)
        embedding_backward[(tokens.numel(),)](grad_out.contiguous(), tokens, grad, 96, 128)  # LAUNCH triton-backward
        return grad, None


def triton_backward():
    """The forward pass clamps a placeholder token, and the backward pass does not."""
    weight = torch.ones(1000, 96, device="cuda", requires_grad=True)
    tokens = torch.arange(120, device="cuda").reshape(4, 30).clone()
    tokens[2, 17] = 2**31 - 1
    truth(
        kernel="embedding_backward",
        category="memory-fault",
        access="atomic",
        argument=2,
        name="grad_weight",
        dtype="float32",
        block=[77, 0, 0],
        badElement=[[2, 17], [77]],
        badValue=2**31 - 1,
    )
    MaskedEmbedding.apply(weight, tokens).sum().backward()
    print(weight.grad.sum().item())


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
