"""What `torch.compile` keeps of its work: the graphs that Dynamo traced, and the code that Inductor wrote for them.

Inductor's part may come from a cache, with the lines of an older source. Dynamo's is always this process's own.
"""

from __future__ import annotations

from .loaded import each_of, fields_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INDUCTOR_GRAPH = ("torch._inductor.output_code", "CompiledFxGraph")
FX_GRAPH = ("torch.fx.graph_module", "GraphModule")
TRITON_FUNCTION = ("triton.runtime.jit", "JITFunction")
KINDS = (INDUCTOR_GRAPH, FX_GRAPH, TRITON_FUNCTION)
# Each is about a tenth of a second's work.
MOST_CHARACTERS = 32 << 20
MOST_NODES = 50_000


def inductor_graphs(objects: list[Any]) -> list[dict[str, str]] | None:
    graphs = {}
    left = MOST_CHARACTERS
    for fields in each_of(objects, INDUCTOR_GRAPH, fields_of):
        key, code, graph = (
            fields.get(name) or "" for name in ("cache_key", "source_code", "inductor_post_grad_graph_str")
        )
        if code and key not in graphs and len(code) + len(graph) <= left:
            left -= len(code) + len(graph)
            graphs[key] = {"key": key, "code": code, "graph": graph}
    return list(graphs.values()) or None


def _is_generated(file: str) -> bool:
    """Inductor names its files after a hash."""
    name = file.rpartition("/")[2]
    return len(name) == 55 and name.startswith("c") and name[:-3].isalnum()


def _source_of(function: Any) -> dict[str, Any]:
    fields = fields_of(function)
    code, lines = fields["fn"].__code__, fields["raw_src"]
    first = next(at for at, line in enumerate(lines) if line.lstrip().startswith("def "))
    line = fields["starting_line_number"] + first
    return {"name": code.co_name, "file": code.co_filename, "line": line, "text": "".join(lines[first:])}


def triton_sources(objects: list[Any]) -> list[dict[str, Any]] | None:
    """Inductor compiles a copy of each Triton kernel that the program launches inside a graph."""
    if not any(
        "# Original path: " in each.get("source_code", "") for each in each_of(objects, INDUCTOR_GRAPH, fields_of)
    ):
        return None
    return [each for each in each_of(objects, TRITON_FUNCTION, _source_of) if not _is_generated(each["file"])]


def _input(node: Any) -> dict[str, str]:
    name = node._dynamo_source.name if node._dynamo_source else ""
    return {"source": name if isinstance(name, str) else name()}


def traced_graphs(objects: list[Any]) -> list[dict[str, Any]] | None:
    left = MOST_NODES

    def describe(module: Any) -> dict[str, Any] | None:
        nonlocal left
        nodes = fields_of(module)["_graph"].nodes
        if len(nodes) > left or not hasattr(next(iter(nodes)), "_dynamo_source"):
            return None
        left -= len(nodes)
        stacks: dict[str, int] = {}
        inputs, operators = [], {}
        for node in nodes:
            if node.op == "placeholder":
                inputs.append(_input(node))
            elif stack := node.meta.get("stack_trace"):
                operators[node.name] = facts = {"stack": stacks.setdefault(stack, len(stacks))}
                if modules := node.meta.get("nn_module_stack"):
                    facts["module"] = next(reversed(modules.values()))[0]
        return {"inputs": inputs, "operators": operators, "stacks": list(stacks)}

    return each_of(objects, FX_GRAPH, describe) or None
