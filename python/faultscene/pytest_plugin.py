"""`pytest --faultscene` runs the tests under the recorder, and puts each report in the test that met the fault."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .recorder import SOCKET_VARIABLE, Recorder

# Prevents a second restart where the recorder is disabled, and so opens no socket.
RESTARTED_VARIABLE = "FAULTSCENE_PYTEST_RESTARTED"


def pytest_addoption(parser: Any) -> None:
    parser.getgroup("faultscene").addoption(
        "--faultscene", action="store_true", help="record accelerator faults, and explain them in the failing test"
    )


def _is_pytest_command(config: Any) -> bool:
    """A script that calls `pytest.main` may have done things that must not be done twice."""
    script = Path(sys.argv[0])
    is_pytest = script.name in ("pytest", "py.test") or script.parts[-2:] == ("pytest", "__main__.py")
    return is_pytest and list(config.invocation_params.args) == sys.argv[1:]


def _restart_under_recorder(config: Any) -> None:
    from .command import RUN_AND_RAISE, become, find_command

    try:
        find_command()
    except FileNotFoundError as error:
        # Once its capturing has stopped, pytest cannot report an error.
        raise pytest.UsageError(f"--faultscene: {error}") from None
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture:
        capture.stop_global_capturing()
    os.environ[RESTARTED_VARIABLE] = "1"
    arguments = sys.orig_argv[1:] if sys.version_info >= (3, 10) else sys.argv
    become([*RUN_AND_RAISE, sys.executable, *arguments])


def pytest_load_initial_conftests(early_config: Any) -> None:
    """The probe must be in the process from its start, and conftest.py may already import PyTorch."""
    wanted = early_config.known_args_namespace.faultscene
    if wanted and not os.environ.keys() & {SOCKET_VARIABLE, RESTARTED_VARIABLE} and _is_pytest_command(early_config):
        _restart_under_recorder(early_config)


def pytest_configure(config: Any) -> None:
    if not config.getoption("faultscene"):
        return
    if SOCKET_VARIABLE in os.environ:
        config.pluginmanager.register(_Reporter(), "faultscene-reporter")
    elif RESTARTED_VARIABLE not in os.environ:
        advice = "nothing is recorded: start this program with `faultscene run --`"
        config.issue_config_time_warning(pytest.PytestConfigWarning(f"--faultscene: {advice}"), stacklevel=2)


class _Reporter:
    def __init__(self) -> None:
        self._recorder = Recorder()
        self._summary: list[str] = []

    def _attach(self, report: Any, raised: str) -> None:
        # pytest keeps a test's output, and with it the text of device asserts, from the recorder.
        failure = "\n".join([report.capstdout, report.capstderr, raised]) if report.failed else None
        found = self._recorder.reports(report.nodeid, failure)
        for each in found:
            # Of the two, only the exception's sections reach the JUnit file.
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("faultscene", each.text)
            else:
                report.sections.append(("faultscene", each.text))
        # On the report, so that pytest-xdist carries it to the controller.
        report.faultscene = [f"{report.nodeid}: {each.summary}\n  {each.scene}" for each in found if each.summary]

    @pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator, unused-ignore]
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        error = call.excinfo if report.failed else None
        self._recorder.note_error(error and error.value)
        self._attach(report, "".join(traceback.format_exception(error.type, error.value, error.tb)) if error else "")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[untyped-decorator, unused-ignore]
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self._attach(report, report.longreprtext if report.failed else "")

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._summary += getattr(report, "faultscene", [])

    pytest_collectreport = pytest_runtest_logreport

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("faultscene")
            terminalreporter.line("\n".join(self._summary))

    def pytest_unconfigure(self) -> None:
        self._recorder.close()
