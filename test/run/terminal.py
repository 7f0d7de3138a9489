"""Plays a person at a real pseudo-terminal: `terminal.py STEPS COMMAND…` prints what they saw, as JSON.

A step waits for text (`see`), types (`type`), resizes the window (`size`) or waits for a mode (`until_echo`).
"""

import fcntl
import json
import os
import pty
import struct
import sys
import termios
import time

LOCAL_MODES = 3


def resize(terminal, rows, columns):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


def read(terminal):
    try:
        return os.read(terminal, 65536)
    except OSError:
        return b""


def echoes(terminal):
    return bool(termios.tcgetattr(terminal)[LOCAL_MODES] & termios.ECHO)


pid, terminal = pty.fork()
if pid == 0:
    resize(0, 24, 80)
    os.execvp(sys.argv[2], sys.argv[2:])

seen, position = b"", 0
for step in json.loads(sys.argv[1]):
    if "see" in step:
        while (found := seen.find(step["see"].encode(), position)) < 0:
            seen += read(terminal) or sys.exit(f"never saw {step['see']!r} in {seen!r}")
        position = found + len(step["see"])
    elif "type" in step:
        os.write(terminal, step["type"].encode())
    elif "size" in step:
        resize(terminal, *step["size"])
    else:
        while echoes(terminal) != step["until_echo"]:
            time.sleep(0.01)
while more := read(terminal):
    seen += more
status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
print(json.dumps({"seen": seen.decode(), "status": status, "echo": echoes(terminal)}))
