"""`torch.npu`, and the parts of `torch_npu` that kernels' scripts use. https://github.com/Ascend/pytorch"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ...settings import tell
from . import devices
from .refusal import Imitation, nothing, refusal
from .timing import Event, Stream

# How each layout's axes are put in the order batch, head, sequence, and back.
_LAYOUTS = {"BNSD": (0, 1, 2, 3), "BSND": (0, 2, 1, 3), "BSH": (0, 2, 1, 3), "SBH": (1, 2, 0, 3)}


def npu_fusion_attention(
    query: Any,
    key: Any,
    value: Any,
    head_num: int,
    input_layout: str,
    *,
    atten_mask: Any = None,
    scale: float = 1.0,
    pre_tockens: int = 2**31 - 1,
    next_tockens: int = 2**31 - 1,
    **others: Any,
) -> tuple[Any, ...]:
    """In `atten_mask`, true hides a position."""
    unusual = [name for name, given in others.items() if given is not None and given != int(name == "keep_prob")]
    if input_layout not in _LAYOUTS or unusual:
        raise NotImplementedError(refusal(f"npu_fusion_attention with {', '.join(unusual) or input_layout}"))
    order, width = _LAYOUTS[input_layout], query.shape[-1] // head_num
    split = (one if one.dim() == 4 else one.unflatten(-1, (-1, width)) for one in (query, key, value))
    q, k, v = (one.permute(order).float() for one in split)
    if atten_mask is not None and min(pre_tockens, next_tockens) < max(q.shape[2], k.shape[2]):
        raise NotImplementedError(refusal("npu_fusion_attention with a band of tokens"))
    k, v = (one.repeat_interleave(q.shape[1] // one.shape[1], 1) for one in (k, v))
    visible = None if atten_mask is None else ~atten_mask.bool()
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, visible, scale=scale).to(query.dtype)
    out = out.permute([order.index(axis) for axis in range(4)])
    return (out if query.dim() == 4 else out.flatten(2), *[Imitation("npu_fusion_attention()[1:]")] * 6)


def npu_rms_norm(x: Any, gamma: Any, epsilon: float = 1e-6) -> tuple[Any, Any]:
    rstd = torch.rsqrt(x.float().square().mean(tuple(range(-gamma.dim(), 0)), keepdim=True) + epsilon)
    return (x.float() * rstd * gamma.float()).to(x.dtype), rstd


def npu_swiglu(x: Any, dim: int = -1) -> Any:
    gate, value = x.float().chunk(2, dim)
    return (torch.nn.functional.silu(gate) * value).to(x.dtype)


@contextlib.contextmanager
def _profile(*_args: Any, **_kwargs: Any) -> Iterator[Any]:
    tell("`torch_npu.profiler` needs a device, so it recorded nothing.")
    yield Imitation("torch_npu.profiler.profile()", step=nothing)


class _Choices:
    def __getattr__(self, name: str) -> str:
        return name


def _device_functions() -> dict[str, Any]:
    cores = {"cube_core_num": devices.CUBE_CORES, "vector_core_num": 2 * devices.CUBE_CORES}
    properties = devices.device_properties("torch.npu", name="Ascend910B3", **cores)
    return {
        **devices.common_functions(properties),
        **dict.fromkeys(("set_compile_mode", "set_option"), nothing),
        "device": lambda _device: contextlib.nullcontext(),
        "Stream": Stream,
        "Event": Event,
    }


MODULES: dict[str, dict[str, Any]] = {
    "torch_npu": {
        "__version__": str(torch.__version__),
        **{function.__name__: function for function in (npu_fusion_attention, npu_rms_norm, npu_swiglu)},
    },
    "torch_npu.npu": _device_functions(),
    "torch_npu.profiler": {
        "profile": _profile,
        **dict.fromkeys(("schedule", "tensorboard_trace_handler", "_ExperimentalConfig"), nothing),
        **dict.fromkeys(("ProfilerActivity", "ProfilerLevel", "AiCMetrics", "ExportType"), _Choices()),
    },
    "torch_npu.contrib": {},
    "torch_npu.contrib.transfer_to_npu": {},
}
