"""The meanings of the names on a page, from glossary.toml."""

import tomllib
from functools import cache
from importlib.resources import files

from ..tables import labels
from ..tables.board import Board, Column


def terms(board: Board) -> dict[str, dict[str, str]]:
    """By kind, the board's names and their meanings."""
    methods = {row.title: _entries("methods").get(row.method, "A method of the user's own.") for row in board.rows}
    datasets = {}
    for column in board.columns:
        sources = "; ".join(dict.fromkeys(f"{data.provenance}: {data.source}" for data in board.data(column)))
        meaning = of_family("datasets", column) or "The user's own data."
        datasets[labels.column_title(column)] = meaning + (f" ({sources})" if sources else "")
    metrics = {labels.metric_name(board, c): _entries("metrics").get(board.metric(c) or "") for c in board.columns}
    settings: dict[str, dict[str, None]] = {}
    for row in board.rows:
        for name, _ in row.overrides:
            settings.setdefault(name, {})[setting(row.method, name) or f"A setting of {row.title}."] = None
    found = {
        "Methods": methods,
        "Settings in the rows' names": {name: " ".join(meanings) for name, meanings in settings.items()},
        "Datasets": datasets,
        "Metrics": {name: meaning for name, meaning in metrics.items() if meaning},
    }
    return {kind: meanings for kind, meanings in found.items() if meanings}


def setting(method: str, name: str) -> str:
    shared = name.removeprefix("schedule.").removeprefix("network.")
    return _entries("settings").get(f"{method}.{name}") or _entries("settings").get(shared, "")


def of_family(kind: str, column: Column) -> str:
    """The entry of the column's family, or of one that it is like. Empty if there is none."""
    names = (column.family.name, *column.family.like) if column.family else ()
    return next(filter(None, map(_entries(kind).get, names)), "")


@cache
def _entries(kind: str) -> dict[str, str]:
    return tomllib.loads(files(__package__).joinpath("glossary.toml").read_text("utf-8"))[kind]
