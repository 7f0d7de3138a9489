"""Installs a Jupyter kernel that runs this Python under faultscene, and shows each report in its cell."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import Any

from .command import RUN_AND_RAISE, find_command
from .recorder import Recorder


def _end_with(server: int) -> None:
    """ipykernel ends with its parent, which here is the recorder and not Jupyter."""
    while os.path.exists(f"/proc/{server}"):
        time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)


def load_ipython_extension(shell: Any) -> None:
    recorder = Recorder()

    def show_reports(result: Any) -> None:
        error = result and result.error_in_exec
        failure = "".join(traceback.format_exception(type(error), error, error.__traceback__)) if error else None
        recorder.note_error(error)
        for report in recorder.reports(failure=failure):
            shell.display_pub.publish({"text/plain": report.text}, {"faultscene": {"scene": report.scene}})

    shell.events.register("post_run_cell", show_reports)
    server = os.environ.get("JPY_PARENT_PID", "")
    if server.isdigit() and os.path.exists(f"/proc/{server}"):
        threading.Thread(target=_end_with, args=(int(server),), daemon=True).start()


def kernel_spec(display_name: str) -> dict[str, Any]:
    kernel = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--ext", "faultscene.jupyter"]
    return {
        "argv": [find_command(), *RUN_AND_RAISE, *kernel],
        "display_name": display_name,
        "language": "python",
        # A signal to the process group would reach the kernel twice: directly, and through the recorder.
        "interrupt_mode": "message",
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m faultscene.jupyter", description=__doc__)
    parser.add_argument("--name", default="faultscene", help="the kernel's name (default: %(default)s)")
    parser.add_argument("--display-name", default="Python (faultscene)", help="what menus show (default: %(default)s)")
    parser.add_argument("--prefix", help="install into this environment, and not for this user")
    options = parser.parse_args()
    try:
        import ipykernel  # noqa: F401
        from jupyter_client.kernelspec import KernelSpecManager
    except ImportError:
        parser.error(f"this Python has no ipykernel: {sys.executable} -m pip install ipykernel")
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent, "kernel")  # its mode is copied, and the parent's is private
        folder.mkdir()
        (folder / "kernel.json").write_text(json.dumps(kernel_spec(options.display_name), indent=1))
        try:
            place = KernelSpecManager().install_kernel_spec(
                str(folder), options.name, user=not options.prefix, prefix=options.prefix
            )
        except (OSError, ValueError) as error:
            parser.error(str(error))
    print(f'installed the kernel "{options.display_name}" in {place}')


if __name__ == "__main__":
    main()
