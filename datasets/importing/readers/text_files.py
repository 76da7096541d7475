"""The lines of a UTF-8 file, which may be gzipped."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ...errors import GraphshiftError
from .. import limits

_SURROGATE = re.compile("[\udc80-\udcff]")
_ADVICE = 'Save it as UTF-8, which spreadsheets call "CSV UTF-8".'


def check_size(path: Path, limit: int) -> None:
    """Refuse a file with more bytes than this when unpacked, in far less time than it takes to read its lines."""
    limits.refuse_bytes(path, path.stat().st_size, limit)
    if _is_gzipped(path):
        with _reading(path), gzip.open(path) as file:
            limits.refuse_bytes(path, file.seek(limit + 1), limit)


def lines(path: Path) -> Iterator[str]:
    """Each line with its ending."""
    opened = gzip.open if _is_gzipped(path) else open
    # Bytes that aren't UTF-8 come through as surrogates, so that the message can name their line.
    with _reading(path), opened(path, "rt", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, limits.LINE_LENGTH + 1), ""), start=1):
            if not line.isascii() and _SURROGATE.search(line):
                raise GraphshiftError(f"{path} is not UTF-8 text (line {number}). {_ADVICE}")
            if number == 1 and "\0" in line[:8]:  # Further on it spoils one cell at most.
                raise GraphshiftError(f"{path} is not UTF-8 text: it holds NUL bytes. {_ADVICE}")
            if len(line) > limits.LINE_LENGTH:
                raise GraphshiftError(f"{path}: line {number} is over the limit of {limits.LINE_LENGTH:,} characters.")
            yield line


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise GraphshiftError(f"{path} is cut short or damaged: {error}.") from None


def _is_gzipped(path: Path) -> bool:
    return limits.first_bytes(path, 2) == b"\x1f\x8b"
