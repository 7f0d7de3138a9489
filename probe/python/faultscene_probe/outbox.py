"""Hands records to `run`, which makes scenes of them. The other end is src/frameworks/pytorch/outbox.ts."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import time
from typing import Any


class Outbox:
    def __init__(self, variable: str) -> None:
        self.settings: dict[str, Any] = json.loads(os.environ[variable])

    def _new_path(self) -> str:
        return os.path.join(self.settings["folder"], f"{time.time_ns()}-{os.getpid()}")

    def draft(self) -> str:
        """A folder for one record, which `run` leaves alone until it is posted."""
        folder = self._new_path()
        os.mkdir(folder)
        return folder

    def post(self, draft: str, record: dict[str, Any], state: str) -> str:
        """Returns where it now is. `state` tells `run` when to take it."""
        names = self.settings["identityVariables"]
        sender = {"pid": os.getpid(), "variables": {name: os.environ[name] for name in names if name in os.environ}}
        with contextlib.suppress(Exception):
            # `mp.spawn` puts no rank in the environment.
            group = sys.modules["torch.distributed.distributed_c10d"].GroupMember.WORLD
            sender["processGroup"] = {"rank": group.rank(), "size": group.size()}
        versions = {"python": sys.version.split()[0], "torch": str(sys.modules["torch"].__version__)}
        with open(os.path.join(draft, "record.json"), "w", encoding="utf-8") as out:
            json.dump({**record, "sender": {**sender, "versions": versions}}, out)
        os.rename(draft, f"{draft}.{state}")
        return f"{draft}.{state}"

    def withdraw(self, posted: str) -> None:
        shutil.rmtree(posted, ignore_errors=True)

    def tell(self, text: str) -> None:
        """`run` shows it when the program has ended."""
        with contextlib.suppress(OSError), open(self._new_path() + ".note", "w", encoding="utf-8") as out:
            out.write(text)
