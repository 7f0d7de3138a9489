"""Asks the `faultscene run` that watches this process for its reports."""

from __future__ import annotations

import json
import os
import socket
import sys
from typing import NamedTuple

SOCKET_VARIABLE = "FAULTSCENE_REPORT_SOCKET"
TIMEOUT_SECONDS = 30
MAX_OUTPUT_CHARACTERS = 1 << 20


class Report(NamedTuple):
    text: str
    scene: str
    #: One line; empty when the report only points to an earlier fault.
    summary: str


class Recorder:
    """The other end is src/run/report-server.ts. No failure of the talk may reach the program."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(TIMEOUT_SECONDS)
        self._answers = self._socket.makefile("rb")
        try:
            self._socket.connect(os.environ[SOCKET_VARIABLE])
        except (KeyError, OSError):
            self.close()
        # The recorder keeps back the reports of a process from its first question on.
        self.reports()

    def reports(self, test: str | None = None, failure: str | None = None) -> list[Report]:
        """Those since the last call. `failure` is the output and traceback, if the recorder has not seen them."""
        if os.getpid() != self._pid:
            return []  # a forked child would take its parent's answers
        question = {"pid": self._pid, "test": test, "failure": failure and failure[-MAX_OUTPUT_CHARACTERS:]}
        try:
            self._socket.sendall(json.dumps(question).encode() + b"\n", socket.MSG_NOSIGNAL)
            return [
                Report(each["text"], each["scene"], each["summary"]) for each in json.loads(self._answers.readline())
            ]
        except (OSError, ValueError):
            self.close()
            return []

    def note_error(self, error: BaseException | None) -> None:
        """Before `reports`, and while the error has its traceback: if memory ran out, the probe lists who holds it."""
        probe = sys.modules.get("faultscene_probe.out_of_memory")
        if probe:
            probe.save(error)

    def close(self) -> None:
        self._answers.close()
        self._socket.close()
