"""A file that `dgl.save_graphs` wrote."""

import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core.dgl_import import dgl
from ...errors import GraphshiftError
from .. import limits

_MAGIC = struct.pack("<Q", 0xDD2E4FF046B4A13F)


def is_graph_file(path: Path) -> bool:
    return limits.first_bytes(path, len(_MAGIC)) == _MAGIC


def load_graph_file(path: Path) -> tuple[list[Any], dict[str, Any]]:
    """The graphs and the `labels` dictionary that `dgl.save_graphs` was given."""
    size = path.stat().st_size
    limits.refuse_bytes(path, size, limits.GRAPH_FILE_BYTES)
    with suppress(dgl.DGLError, struct.error):
        # The header is the magic number, the format's version, the kind of graph and the count of graphs.
        _, version, _, count = struct.unpack("<4Q", limits.first_bytes(path, 32))
        limits.refuse_rows(path, count if version == 2 else 0, "graphs")
        if version != 2 or _has_index(path, size, count):
            return dgl.load_graphs(str(path.absolute()))
    raise GraphshiftError(f"{path} is cut short or damaged, so DGL can't read it. Save it again.")


def _has_index(path: Path, size: int, count: int) -> bool:
    """Whether the file ends as DGL ends it: the count, each graph's offset, and the size of those two.

    DGL doesn't look, and a file that is cut short can crash the process.
    """
    length = 8 * (count + 1)
    with path.open("rb") as stream:
        stream.seek(max(0, size - length - 8))
        index = stream.read()
    return index[:8] + index[-8:] == struct.pack("<2Q", count, length)
