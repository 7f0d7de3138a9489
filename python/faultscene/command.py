"""Finds and starts the command that was installed with this package."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from importlib import metadata
from pathlib import Path
from typing import NoReturn

RUN_AND_RAISE = ["run", "--on-fault", "raise", "--"]


def _installed_scripts() -> list[Path]:
    try:
        files = metadata.files("faultscene") or []
    except metadata.PackageNotFoundError:
        files = []
    listed = [Path(file.locate()) for file in files if file.name == "faultscene"]
    # `pip install --target` puts them here, and lists another place.
    return [*listed, Path(__file__).parent.parent / "bin" / "faultscene"]


def find_command() -> str:
    found = next((os.path.normpath(path) for path in _installed_scripts() if path.is_file()), None)
    command = found or shutil.which("faultscene")
    if command is None:
        raise FileNotFoundError("the faultscene command was not found: install the wheel again")
    return command


def become(arguments: list[str]) -> NoReturn:
    """Replaces this process with the command."""
    command = find_command()
    sys.stdout.flush()
    sys.stderr.flush()
    # Python ignores these for itself, and the watched program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *arguments])
