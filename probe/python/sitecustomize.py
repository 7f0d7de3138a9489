"""Installs the hooks that `faultscene run` asked for, then steps aside for the user's own sitecustomize."""

import os
import sys


def _restore_path_variable() -> None:
    """Undoes what probe/startup/python_path.c did."""
    was = os.environ.pop("FAULTSCENE_PYTHONPATH_WAS", "")
    if was == "unset":
        os.environ.pop("PYTHONPATH", None)
    elif was:
        os.environ["PYTHONPATH"] = was[1:]


def _start() -> None:
    try:
        _restore_path_variable()
        for name in filter(None, os.environ.get("FAULTSCENE_PYTHON_HOOKS", "").split(",")):
            try:  # noqa: SIM105 (contextlib is slow to import)
                __import__("faultscene_probe." + name, fromlist=["install"]).install()
            except Exception:
                pass  # no failure of ours may reach the program
    finally:
        here = os.path.dirname(os.path.abspath(__file__))
        sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


_start()
