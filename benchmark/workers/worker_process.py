"""A worker process: its arguments are DEVICE and THREADS, and each line in or out is one JSON message."""

import os
import signal
import sys
import threading
from queue import SimpleQueue
from typing import BinaryIO

from .messages import Event, Job, Stop, decode, encode


def main(device: str, threads: int) -> None:
    jobs: SimpleQueue[Job] = SimpleQueue()
    stop = threading.Event()
    # A queue signals every process of a job. A terminal would pause a background group that reads it or writes to it.
    for number in (signal.SIGINT, signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    # The pipes move aside, so that a method may print without garbling them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_listen, args=(incoming, jobs, stop), daemon=True).start()

    def emit(event: Event) -> None:
        try:
            outgoing.write(encode(event))
            outgoing.flush()
        except BrokenPipeError:
            os._exit(0)

    from .one_run import Executor

    executor = Executor(device, threads, emit, stop.is_set)
    executor.start()
    while True:
        executor.take(jobs.get())


def _listen(incoming: BinaryIO, jobs: SimpleQueue[Job], stop: threading.Event) -> None:
    try:
        for line in incoming:
            message = decode(line, Job | Stop)
            if isinstance(message, Job):
                jobs.put(message)
            else:
                stop.set()
    finally:
        # The pipe closes when the driver ends, even by SIGKILL.
        os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
