"""Runs one stage of Triton's compiler on a file of IR. It needs no GPU."""

from __future__ import annotations

import argparse
import inspect
import json
from pathlib import Path
from typing import Any

from triton._C.libtriton import ir
from triton.backends import compiler as backends
from triton.compiler.compiler import make_backend

# The stages of Triton's own passes take a module. The others take what the last stage wrote.
MODULE_SUFFIXES = (".source", ".ttir", ".ttgir")
BYTECODE_SUFFIX = ".mlirbc"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", required=True, help="back end, chip and warp size, such as cuda:90:32")
    parser.add_argument("--stage", required=True, help="what to make of the file, such as ttgir or llir")
    parser.add_argument("--language", default="TRITON")
    parser.add_argument("--option", action="append", default=[], metavar="NAME=JSON")
    parser.add_argument("file", type=Path)
    return parser.parse_args()


def main() -> None:
    given = arguments()
    name, _, rest = given.target.partition(":")
    chip, _, warp_size = rest.rpartition(":")
    target = backends.GPUTarget(name, int(chip) if chip.isdigit() else chip, int(warp_size))
    backend = make_backend(target)
    pairs = (option.partition("=") for option in given.option)
    options = backend.parse_options({key: json.loads(value) for key, _, value in pairs})

    stages: dict[str, Any] = {}
    takes_language = "language" in inspect.signature(backend.add_stages).parameters
    backend.add_stages(stages, options, *([backends.Language[given.language]] if takes_language else []))

    if given.file.suffix in MODULE_SUFFIXES:
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        module = ir.parse_mlir_module(str(given.file), context)
        module.context = context
    else:
        module = given.file.read_bytes() if given.file.suffix == BYTECODE_SUFFIX else given.file.read_text()
    stages[given.stage](module, {"hash": "0" * 64, "target": target, **vars(options)})


if __name__ == "__main__":
    main()
