"""Makes the interpreter read a kernel's Python as Triton's compiler does.

Left alone, it takes `a and b` on two masks as `b`, `max(a, b)` as one of the two, and a loop's counter or a float
argument as a Python number. Each of those would make a sound kernel look wrong, or stop it.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from . import libdevice, sampling
from .patching import around
from .record import bind

_THIS_MODULE = "faultscene_language"


class BranchOnBlock(Exception):
    """An `if` on more than one element, which the compiler refuses."""


def _scalar(value: Any, dtype: Any) -> Any:
    return tl.tensor(interpreter.TensorHandle(np.array([value], interpreter._get_np_dtype(dtype)), dtype), dtype)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, tl.tensor)


def logical(method: str, *operands: Callable[[], Any]) -> Any:
    """Only a constant cuts `and` or `or` short."""
    tensors = []
    for operand in operands:
        value = operand()
        if _is_tensor(value):
            tensors.append(value)
        elif bool(value) == (method == "logical_or"):
            return value
    return functools.reduce(lambda left, right: getattr(left, method)(right), tensors) if tensors else value


def negated(value: Any) -> Any:
    return value == 0 if _is_tensor(value) else not value


def condition(value: Any) -> Any:
    if _is_tensor(value):
        if value.handle.data.size > 1:
            raise BranchOnBlock("a condition must be a scalar")
        return bool(value.handle.data.item())
    return value


def counter(*bounds: Any, step: Any = None, **_hints: Any) -> Iterator[Any]:
    bounds = bounds[:3] if step is None else (*(bounds if len(bounds) > 1 else (0, *bounds)), step)
    wide = any(bound.dtype.int_bitwidth == 64 if _is_tensor(bound) else abs(int(bound)) >> 31 for bound in bounds)
    for value in range(*bounds):
        sampling.check_time()
        yield _scalar(value, tl.int64 if wide else tl.int32)


def loop_condition(value: Any) -> Any:
    sampling.check_time()
    return condition(value)


def _extreme(name: str, plain: Any, *values: Any, **options: Any) -> Any:
    if not any(map(_is_tensor, values)):
        return plain(*values)
    return functools.reduce(lambda left, right: getattr(tl, name)(left, right, **options), values)


def callee(function: Any) -> Any:
    if function is builtins.min or function is builtins.max:
        return functools.partial(_extreme, function.__name__ + "imum", function)
    module = str(getattr(function, "__module__", ""))
    if module.startswith("triton.") and module.endswith(".libdevice"):
        return libdevice.find(function.__name__)
    # These order one launch after another, and the interpreter runs them in order.
    if module.endswith(".cuda.gdc"):
        return lambda: None
    # The interpreter replaces what it finds in `tl`, and so misses `from triton.language import exp`.
    if tl.core.is_builtin(function):
        return getattr(tl, function.__name__, function) if module.startswith("triton.") else function
    return function


def _call(helper: Callable[..., Any], *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(_THIS_MODULE, ast.Load()), helper.__name__, ast.Load()), list(args), [])


class _Rewriter(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        none = ast.arguments(posonlyargs=[], args=[], kwonlyargs=[], kw_defaults=[], defaults=[])
        method = ast.Constant("logical_and" if isinstance(node.op, ast.And) else "logical_or")
        operands = [ast.Lambda(none, self.visit(value)) for value in node.values]
        return ast.copy_location(_call(logical, method, *operands), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return ast.copy_location(_call(negated, node.operand), node) if isinstance(node.op, ast.Not) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = ast.copy_location(_call(callee, node.func), node.func)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        if isinstance(node.iter, ast.Call) and ast.unparse(node.iter.func).rpartition(".")[2] == "range":
            node.iter.func = _call(counter).func
        return self.generic_visit(node)

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):  # the compiler passes over values that are left
            node.elts.append(ast.Starred(ast.Name("_faultscene_rest", ast.Store()), ast.Store()))
        return node

    def _visit_branch(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        helper = loop_condition if isinstance(node, ast.While) else condition
        node.test = ast.copy_location(_call(helper, node.test), node.test)
        return node

    visit_If = visit_IfExp = visit_While = _visit_branch


def _rewritten(original: Any, rewriter: Any, source: str) -> Any:
    return ast.fix_missing_locations(_Rewriter().visit(original(rewriter, source)))


class _Wide(int):
    """An argument that the kernel declares as `tl.int64`."""


def _typed(original: Any, argument: Any) -> Any:
    for kind, dtype in ((bool, tl.int1), (_Wide, tl.int64), (float, tl.float32)):
        if isinstance(argument, kind):
            return _scalar(argument, dtype)
    return original(argument)


_patched_modules: set[int] = set()


def _launch(original: Any, executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    arguments = bind(executor.fn, args, kwargs)
    for name, annotation in executor.fn.__annotations__.items():
        if type(arguments.get(name)) is int and str(annotation).rpartition(".")[2] in ("int64", "i64"):
            arguments[name] = _Wide(arguments[name])
    _patched_modules.clear()
    return original(executor, *arguments.values())


def _patch_once(original: Any, function: Any) -> Any:
    """The interpreter searches all of `tl` at each call of a `@triton.jit` function, which is most of its time."""
    if id(function.__globals__) in _patched_modules:
        return None
    _patched_modules.add(id(function.__globals__))
    return original(function)


def _index_of_scalar(original: Any, tensor_class: Any, *rest: Any) -> None:
    original(tensor_class, *rest)
    # Triton's own version calls int() on an array of one element, which NumPy 2.4 refuses.
    tensor_class.__index__ = lambda value: int(value.handle.data.item())


def install(debug: bool) -> None:
    # The interpreter copies its own globals into those of each kernel.
    setattr(interpreter, _THIS_MODULE, sys.modules[__name__])
    around(interpreter.FunctionRewriter, "_transform_ast", _rewritten)
    around(interpreter, "_implicit_cvt", _typed)
    around(interpreter, "_patch_lang", _patch_once)
    around(interpreter, "_patch_lang_tensor", _index_of_scalar)
    around(interpreter.GridExecutor, "__call__", _launch)
    builder = interpreter.interpreter_builder
    # Without `debug`, it works out each integer sum twice for an assert that it then drops.
    builder.options = dataclasses.replace(builder.options, debug=debug, sanitize_overflow=debug)
    # On a device, `tl.minimum` and `tl.maximum` pass over a NaN.
    type(builder).create_minnumf = lambda self, left, right: self.binary_op(left, right, np.fmin)
    type(builder).create_maxnumf = lambda self, left, right: self.binary_op(left, right, np.fmax)
