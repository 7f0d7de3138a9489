"""What a launch or `warmup` returns in place of a compiled kernel."""

from __future__ import annotations

from typing import Any

from .refusal import Imitation, nothing

_USUAL_OPTIONS = {"num_warps": 4, "num_stages": 3, "num_ctas": 1}


class CompiledKernel(Imitation):
    """Programs divide by the registers and the shared memory to size a grid, so neither is 0."""

    def __init__(self, kernel: Any, options: dict[str, Any]) -> None:
        name = kernel.fn.__name__
        metadata = Imitation("a compiled kernel's metadata", **{**_USUAL_OPTIONS, **options, "name": name, "shared": 1})
        members = {"name": name, "metadata": metadata, "n_regs": 32, "n_spills": 0, "_init_handles": nothing}
        super().__init__("CompiledKernel", _kernel=kernel, _options=options, **members)

    def __getitem__(self, grid: Any) -> Any:
        return lambda *args, stream=None: self._kernel.run(*args, grid=grid, warmup=False, **self._options)
