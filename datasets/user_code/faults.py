"""Errors in users' code, as one line that names the place."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from ..errors import GraphshiftError, printable_line
from . import importer

_loading = ContextVar("loading", default=False)
"""Whether this thread is importing a user's code."""


def describe_error(error: BaseException) -> str:
    """An error in one line of plain text, with the last line of the user's own code that led to it."""
    return printable_line(_describe(error))


def _describe(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        where = error.filename and f" ({short(error.filename)}, line {error.lineno}: {(error.text or '').strip()})"
        return f"{type(error).__name__}: {error.msg}{where or ''}"
    what = str(error) if isinstance(error, GraphshiftError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    what = " ".join(what.split())[:1000]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if importer.is_loaded_from(frame.filename)]
    if not own and not isinstance(error, GraphshiftError):
        libraries = ("<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
        own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    if not own:
        return what
    return f"{what} ({short(own[-1].filename)}, line {own[-1].lineno}, in {own[-1].name}: {own[-1].line})"


def short(filename: str) -> str:
    """A path from the working folder, or else only the file's name."""
    path = Path(filename)
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name


@contextmanager
def blamed(spec: str) -> Iterator[None]:
    """Surround the reading or importing of a user's code."""
    token = _loading.set(True)
    try:
        yield
    except (Exception, SystemExit) as error:
        raise GraphshiftError(f"Can't load {spec}: {describe_error(error)}") from error
    finally:
        _loading.reset(token)


def refuse_while_loading() -> None:
    """A script that names itself would otherwise be imported without end."""
    if _loading.get():
        raise GraphshiftError('it starts graphshift as it is imported. Put that under `if __name__ == "__main__":`')
