"""Locks between processes. The system frees a lock when its process dies, so none is ever left behind."""

import errno
import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ..errors import writing

_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP}
_POLL_SECONDS = 0.1


def try_lock(path: Path) -> BaseFileLock | None:
    """The lock, which the caller must release, or None if it is taken.

    On a file system without `flock`, a file in the temporary folder stands in, so the lock holds on this machine only.
    """
    try:
        return _acquire(path)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return _acquire(Path(tempfile.gettempdir(), f"graphshift-{os.getuid()}-{name}.lock"))


@contextmanager
def holding(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Wait for the lock, and hold it. `waiting` is called after each failed try, and may raise to give up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while (lock := try_lock(path)) is None:
        waiting()
        time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _acquire(path: Path) -> BaseFileLock | None:
    # filelock's own fallback is a marker file. One left by a killed job would block every other machine for ever.
    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


@contextmanager
def locked(folder: Path, progress: bool) -> Iterator[None]:
    """Let one process at a time fill a folder of the cache. Errors of the code inside pass unchanged."""

    @cache
    def say_once() -> None:
        if progress:
            print(f"Waiting for another process, which is filling {folder}", file=sys.stderr, flush=True)

    with ExitStack() as stack:
        with writing(folder):
            stack.enter_context(holding(folder.with_name(f".{folder.name}.lock"), say_once))
        yield
