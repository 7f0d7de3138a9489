"""The launches of the kernels that `torch.compile` writes, which do not pass through `JITFunction.run`."""

from __future__ import annotations

from typing import Any


def passed_arguments(tuner: Any, args: Any) -> dict[str, Any]:
    """Inductor passes no `tl.constexpr`, and may append the grid."""
    names = [name for position, name in enumerate(tuner.fn.arg_names) if position not in tuner.fn.constexprs]
    return dict(zip(names, args))


def resolve(tuner: Any, args: Any) -> tuple[Any, dict[str, Any], Any]:
    """The kernel's function, all its arguments, and its grid. The first launch settles them, as it tunes."""
    config = tuner.launchers[0].config
    # A kernel that was compiled in another process, or that came from a cache, has lost its function.
    function = tuner.fn.fn or tuner._reload_kernel().fn.fn
    known = {**tuner.triton_meta.get("constants", {}), **config.kwargs, **passed_arguments(tuner, args)}
    arguments = {name: known[name] for name in tuner.fn.arg_names}
    return function, arguments, tuner._interpret_args_grid(args, config)[1]
