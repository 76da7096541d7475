"""The top of a report: its title, what was found, and the reports beside it."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple, get_args
from urllib.parse import quote

from ..storage.records import Row
from ..tables import labels
from ..tables.board import Board, Column
from ..tables.published import likeness, published
from ..tables.significance import WITHIN, Verdict
from ..tables.versus import Comparison, compare
from ..tables.view import users_text
from ..text import counted, in_a_list

PAGE = "report.html"
_MOST_NAMES = 12
_LEADS = {"better": "Better than ERM", "worse": "Worse than ERM", WITHIN: f"{WITHIN.capitalize()} of ERM"}


class About(NamedTuple):
    """A results folder's about.txt."""

    title: str
    paragraphs: list[str]


def read_about(out: Path) -> About:
    title, _, rest = users_text(out / "about.txt").strip().partition("\n")
    return About(title.strip(), [" ".join(text.split()) for text in re.split(r"\n\s*\n", rest) if text.strip()])


def neighbours(out: Path, folder: Path) -> dict[str, str]:
    """The titles of the reports in the folders above and below `out`, by their addresses from `folder`."""
    out, folder = out.resolve(), folder.resolve()
    pages = [out.parent / PAGE, out / PAGE, *sorted(out.glob(f"*/{PAGE}"))]
    return {
        quote(os.fsencode(os.path.relpath(page, folder))): read_about(page.parent).title or page.parent.name
        for page in pages
        if os.access(page, os.R_OK) and page.parent != folder
    }


def title(board: Board) -> str:
    """What sets this board's rows and columns apart from another folder's."""
    values = defaultdict(set)
    for row in board.rows:
        for name, value in row.settings.items():
            values[row.title, name].add(value)
    columns = _few([labels.column_title(column) for column in board.columns], counted(len(board.datasets), "dataset"))
    if swept := [key for key in values if len(values[key]) > 1]:
        methods, names = (list(dict.fromkeys(each)) for each in zip(*swept, strict=True))
        return f"Sweep of {_few(names, 'several settings')} in {_few(methods, 'several methods')}, on {columns}"
    methods, names = list(dict.fromkeys(row.title for row in board.rows)), list(dict.fromkeys(n for _, n in values))
    changed = f", with changed {_few(names, 'settings')}" if all(row.settings for row in board.rows) else ""
    return f"{_few(methods, counted(len(methods), 'method'))} on {columns}{changed}"


def overall(board: Board) -> list[str]:
    """Sentences on the whole leaderboard."""
    verdicts = Counter(each.difference.verdict for each in compare(board, board.columns).values())
    counts = [f"“{verdict}” in {verdicts[verdict]}" for verdict in get_args(Verdict) if verdicts[verdict]]
    found = ["No row could be compared with ERM."]
    if counts:
        found = [f"Of {counted(verdicts.total(), 'comparison')} with ERM, the verdict is {in_a_list(counts)}."]
    found += filter(None, (_against_published(board, column) for column in board.columns))
    return found + [labels.DLG_PLUS] * any(row.method == "dlg-plus" for row in board.rows)


def by_column(board: Board) -> dict[str, str]:
    """For each column, its best row and its verdicts."""
    comparisons, found = compare(board, board.columns), {}
    for column in board.columns:
        scale = board.scale(column)
        means = {row: scale.merit(cell.mean) for row in board.rows if (cell := board.cell(row, column)).scored}
        own = {row: comparisons[row, column] for row in means if (row, column) in comparisons}
        sentences = [] if means else ["No row has a score for the whole column."]
        if means:
            top = max(means.values())
            best = [board.names[row] for row in means if means[row] == top]
            metric = labels.metric_name(board, column)
            sentences.append(f"Best mean {metric}: {_listed(best)}, with {scale.text(scale.sign * top)}.")
        for verdict, lead in _LEADS.items():
            if named := [_gap(board, row, each) for row, each in own.items() if each.difference.verdict == verdict]:
                sentences.append(f"{lead}: {_listed(named)}.")
        if unsettled := sum(each.difference.verdict == "can't tell" for each in own.values()):
            sentences.append(f"Can't tell for {counted(unsettled, 'row')}.")
        scored = (row for row in board.rows if any(board.cell(row, each).scored for each in board.variants(column)))
        if partial := [board.names[row] for row in scored if row not in means]:
            sentences.append(f"Only in the table by variant: {_listed(partial)}.")
        found[labels.column_title(column)] = " ".join(sentences)
    return found


def _gap(board: Board, row: Row, comparison: Comparison) -> str:
    baseline = board.names[comparison.baseline]
    against = "" if baseline == comparison.baseline.title else f" against {baseline}"
    return f"{board.names[row]} ({comparison.difference.scale.signed(comparison.difference.mean)}{against})"


def _against_published(board: Board, column: Column) -> str:
    """The largest gap, in a column where a gap means something."""
    cells = {row: cell for row in board.rows if (cell := board.cell(row, column)).scored}
    pairs = {row: (cells[row].mean, figure.mean) for row in cells if (figure := published(row, column))}
    if not pairs or likeness(board, column).level != "comparable":
        return ""
    gaps = {row: abs(ours - theirs) for row, (ours, theirs) in pairs.items()}
    widest, *others = sorted(gaps, key=gaps.__getitem__, reverse=True)
    text = (
        f"{column.title} can be compared with the DLG paper's table. There, {board.names[widest]} scores "
        f"{pairs[widest][0]:.2f} against a published {pairs[widest][1]:.2f}."
    )
    return text + (f" No other method is more than {gaps[others[0]]:.2f} points from its figure." if others else "")


def _few(names: list[str], otherwise: str) -> str:
    return in_a_list(names) if len(names) <= 3 else otherwise


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return in_a_list(names if more < 2 else [*names[:_MOST_NAMES], f"{more} more"])
