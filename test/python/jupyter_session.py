"""Runs the cells in argv through a real Jupyter client, and prints each one's status and output as JSON."""

import json
import sys

from jupyter_client.manager import start_new_kernel

manager, client = start_new_kernel(kernel_name="faultscene")


def run(code):
    shown = []

    def collect(message):
        content = message["content"]
        if content.get("text") == "interrupt me\n":
            manager.interrupt_kernel()
        shown.append(content.get("text") or content.get("data", {}).get("text/plain") or content.get("ename") or "")

    reply = client.execute_interactive(code, output_hook=collect, timeout=60, stop_on_error=False)
    return {"status": reply["content"]["status"], "shown": "".join(shown)}


try:
    results = []
    for cell in sys.argv[1:]:
        if cell == "restart":
            manager.restart_kernel()
            client.wait_for_ready(60)
        else:
            results.append(run(cell))
    print(json.dumps(results))
finally:
    manager.shutdown_kernel()
