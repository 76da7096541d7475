"""A process group that can't outlive this process, even if this one gets SIGKILL."""

import os
import signal
import subprocess
import threading
from contextlib import suppress

# Its input ends when this process does. As a process of its own, it acts even while a worker is stuck in C code.
_GUARD = 'trap "" HUP INT TERM TSTP TTIN TTOU; read -r line; kill -s KILL 0'
_groups: set[int] = set()


class ProcessGroup:
    """Start a process with `process_group=group.id`. It and its descendants then end together."""

    def __init__(self) -> None:
        self.guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0)
        self.id, self.lock = self.guard.pid, threading.Lock()
        _groups.add(self.id)

    def kill(self) -> None:
        with self.lock:
            # Once the guard has been waited for, the system may give its id to another process.
            if self.guard.returncode is None:
                _send(self.id, signal.SIGKILL)
                _groups.discard(self.id)
                self.guard.communicate()


def suspend(*_: object) -> None:
    """A handler for Ctrl-Z, which a terminal sends to its foreground group only."""
    for group in list(_groups):
        _send(group, signal.SIGTSTP)
    os.kill(os.getpid(), signal.SIGSTOP)
    for group in list(_groups):
        _send(group, signal.SIGCONT)


def _send(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second if every member has died.
        os.killpg(group, number)
