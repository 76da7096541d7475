"""Make every table of a results folder, and write them into it."""

import os
import shutil
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from ...datasets.cache.locations import expanded
from ...datasets.catalog import FAMILIES
from ...datasets.errors import CannotWrite
from ..storage.atomic import write_atomically
from ..storage.records import Record, Value
from ..storage.states import status
from .board import Board, Column, boards
from .formats import as_csv, as_latex, as_markdown, as_terminal, csv_file
from .layout import Table
from .leaderboard import family_table, leaderboard, rationale_table
from .published import published_table
from .versus import has_intervals, versus_table

_FORMATS = {"md": as_markdown, "tex": as_latex, "csv": as_csv}
# Only these are ever removed from tables/, where a user may keep files too.
_OWN_NAMES = ["versus-erm", "published", "rationale"] + [
    family + kind for family in FAMILIES for kind in ("", "-versus-erm", "-published", "-rationale")
]
_NO_VERDICT = "No verdicts: they need erm, and scores that vary over seeds (--seeds 3)."
_RUN_FIELDS = (
    *("protocol", "dataset", "provenance", "method", "label", "seed", "metric", "val", "test", "best_epoch"),
    *("epochs", "seconds", "resumed_from_epoch", "source", "rationale_roc_auc", "rationale_precision_at_5", "run_id"),
    *("parameters", "graphs_digest"),
)


def table(out: str | Path) -> str:
    """Write the tables of the results folder `out` into it, and return the main ones as text for a terminal.

    The leaderboard goes to table1.md, table1.tex and table1.csv, every finished run to runs.csv, and the other tables
    to tables/.
    """
    out = expanded(out)
    found = read_boards(out)
    tables = [all_tables(board) for board in found]
    write_tables(out, found, tables)
    shown = [_terminal(board, by_name) for board, by_name in zip(found, tables, strict=True)]
    return "\n\n".join(shown)


def read_boards(out: Path) -> list[Board]:
    """Each line of the folder's notes.txt, if it has one, stands under every table."""
    text = (out / "notes.txt").read_text("utf-8-sig", "replace") if (out / "notes.txt").is_file() else ""
    return boards(status(out), [line.strip() for line in text.splitlines()])


def all_tables(board: Board) -> dict[str, Table]:
    """By name, every table that the board has something to fill with."""
    companions = versus_table, published_table, rationale_table
    tables = [leaderboard(board), *(make(board) for make in companions)]
    for column in board.columns:
        if column.out_of > 1:
            tables += [family_table(board, column), *(make(board, column) for make in companions)]
    return {each.name: each for each in tables if each}


def write_tables(out: Path, found: list[Board], tables: list[dict[str, Table]]) -> None:
    by_name = defaultdict(list)
    for of_board in tables:
        for name, each in of_board.items():
            by_name[name].append(each)
    texts: dict[Path, str | None] = {}
    for name in ["table1", *_OWN_NAMES]:
        for suffix, render in _FORMATS.items():
            folder = out if name == "table1" else out / "tables"
            texts[folder / f"{name}.{suffix}"] = render(by_name[name]) if name in by_name else None
    texts[out / "runs.csv"] = csv_file(_RUN_FIELDS, (_run(record) for board in found for record in board.records))
    replace_files({path: None if text is None else text.encode() for path, text in texts.items()})


def replace_files(contents: dict[Path, bytes | None]) -> None:
    """Give each path its content, whole or not at all, and remove those with none."""
    for path, content in contents.items():
        try:
            if content is None:
                if path.is_file():
                    path.unlink(missing_ok=True)
            elif not path.is_file() or path.read_bytes() != content:
                write_atomically(path, content)
        except OSError as error:
            raise CannotWrite(f"Can't replace {path}: {error.strerror}.") from error


def _run(record: Record) -> dict[str, Value]:
    data, rationale = record.recipe.data, record.rationale
    return {
        "protocol": record.row.protocol,
        "dataset": data.name,
        "provenance": data.provenance,
        "method": record.row.method,
        "label": record.row.label,
        "metric": data.metric,
        "source": data.source,
        "rationale_roc_auc": rationale.roc_auc if rationale else None,
        "rationale_precision_at_5": rationale.precision_at_5 if rationale else None,
        "run_id": record.recipe.run_id(record.seed),
        **{field: getattr(record, field) for field in _RUN_FIELDS if field in Record.__struct_fields__},
    }


def _terminal(board: Board, tables: dict[str, Table]) -> str:
    """The leaderboard and its verdicts; and a family's variants, where those hold a score that it can't show."""
    names = ["table1", "versus-erm"]
    for column in board.columns:
        if _hides_scores(board, column):
            names += [column.key, f"{column.key}-versus-erm"]
    width = max(40, shutil.get_terminal_size((120, 24)).columns)
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    found = [tables[name] for name in names if name in tables]
    idle = [each for each in found if each.name.endswith("versus-erm") and not has_intervals(each)]
    first, *others = (each for each in found if each not in idle)
    said = {remark for each in (first, *others) for remark in each.remarks}
    texts = [as_terminal(first, width, styled), *(as_terminal(each, width, styled, said) for each in others)]
    if idle and not any(map(has_intervals, others)):
        texts.append(textwrap.fill(_NO_VERDICT, width))
    return "\n\n".join(texts)


def _hides_scores(board: Board, column: Column) -> bool:
    cells = (board.cell(row, column) for row in board.rows)
    return any(not cell.runs and any(slot.state == "done" for slot in cell.slots) for cell in cells)
