"""Turn every failure to write the cache into `CannotWrite`. Importing this is cheap."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .errors import CannotWrite
from .locks import alone


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Surround code that writes in this folder, and uses no files outside the cache."""
    try:
        yield
    except OSError as error:
        cause = str(error.strerror or error).rstrip(".")
        raise CannotWrite(
            f"Can't write to {folder}: {cause}. Give --cache (or GRAPHSHIFT_CACHE) a folder that you can write to "
            "and that has free space."
        ) from error


@contextmanager
def locked(folder: Path, progress: bool) -> Iterator[None]:
    """Hold the folder's lock. Errors of the code inside pass unchanged, since it may also read the user's files."""
    with ExitStack() as stack:
        with writing(folder):
            stack.enter_context(alone(folder, progress))
        yield
