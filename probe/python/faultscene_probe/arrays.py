"""The live arrays of CuPy, Numba and JAX, and the parameters of Numba's kernels."""

from __future__ import annotations

from .loaded import attempt, each_of, fields_of, loaded, only
from .names import names_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MOST_ARRAYS = 50_000
CUPY_ARRAY = ("cupy._core.core", "_ndarray_base")
NUMBA_ARRAY = ("numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase")
JAX_ARRAY = ("jax._src.array", "ArrayImpl")
NUMBA_FUNCTION = ("numba.cuda.dispatcher", "CUDADispatcher")
KINDS = (CUPY_ARRAY, NUMBA_ARRAY, JAX_ARRAY, NUMBA_FUNCTION)


def _facts(address: int, dtype: Any, shape: Any, byte_strides: Any, is_view: bool) -> dict[str, Any] | None:
    size = int(dtype.itemsize)
    if not address or 0 in shape or any(stride < 0 or stride % size for stride in byte_strides):
        return None
    return {
        "address": hex(address),
        "dtype": str(dtype.name),
        "elementBytes": size,
        "shape": [int(length) for length in shape],
        "strides": [int(stride) // size for stride in byte_strides],
        "view": is_view,
    }


def _of_cupy(array: Any) -> dict[str, Any] | None:
    plain = loaded(*CUPY_ARRAY)
    data, dtype, shape, strides, base = (
        getattr(plain, name).__get__(array) for name in ("data", "dtype", "shape", "strides", "base")
    )
    return _facts(data.ptr, dtype, shape, strides, base is not None)


def _of_numba(array: Any) -> dict[str, Any] | None:
    fields = fields_of(array)
    address = fields["gpu_data"].device_ctypes_pointer.value
    return _facts(address, fields["dtype"], fields["shape"], fields["strides"], False)


def _of_jax(array: Any) -> dict[str, Any] | None:
    """An array on several devices has no one address, and raises. A type of under 8 bits is packed."""
    shape, dtype = array.aval.shape, array.aval.dtype
    order = ",".join(map(str, reversed(range(len(shape)))))
    if array.is_deleted() or str(array._pjrt_layout) != f"{{{order}}}":
        return None
    strides = [dtype.itemsize]
    for length in reversed(shape):
        strides.insert(0, strides[0] * length)
    return _facts(array.unsafe_buffer_pointer(), dtype, shape, strides[1:], False)


def live_arrays(objects: list[Any]) -> list[dict[str, Any]] | None:
    readers = ((CUPY_ARRAY, _of_cupy), (NUMBA_ARRAY, _of_numba), (JAX_ARRAY, _of_jax))
    found = {
        id(array): facts
        for kind, describe in readers
        for array in only(objects, kind)[:MOST_ARRAYS]
        if (facts := attempt(describe, array))
    }
    # A name vouches for an array, and a library's variable may hold one that was made after the faulting launch.
    for key, name in names_of(set(found), in_libraries=False).items() if found else ():
        found[key]["name"] = name
    return list(found.values()) or None


def _flattened(name: str, kind: Any) -> Iterator[dict[str, Any]]:
    """A tuple is passed as its members."""
    families = {each.__name__ for each in type(kind).__mro__}
    if "BaseTuple" in families:
        for at, member in enumerate(kind.types):
            yield from _flattened(f"{name}[{at}]", member)
    elif "Array" in families:
        yield {"name": name, "type": str(kind.dtype), "dimensions": kind.ndim}
    else:
        yield {"name": name, "type": str(kind)}


def _overloads(function: Any) -> list[dict[str, Any]]:
    fields = fields_of(function)
    code = fields["py_func"].__code__
    return [
        {
            "symbol": kernel.entry_name,
            "parameters": [part for pair in zip(code.co_varnames, kernel.signature.args) for part in _flattened(*pair)],
        }
        for kernel in list(fields["overloads"].values())
        if hasattr(kernel, "entry_name")  # a device function has none
    ]


def numba_kernels(objects: list[Any]) -> list[dict[str, Any]] | None:
    return [kernel for kernels in each_of(objects, NUMBA_FUNCTION, _overloads) for kernel in kernels] or None
