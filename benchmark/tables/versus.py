"""Each row against ERM, column by column, and the rows' mean ranks."""

import math
from collections import Counter
from dataclasses import dataclass
from operator import sub
from statistics import fmean

from ..storage.records import Row
from ..text import counted
from . import labels
from .board import Board, Cell, Column
from .layout import Entry, Heading, Line, Table
from .leaderboard import rows_in
from .significance import WITHIN, Difference, difference, standard_error

_METHOD = (
    "Intervals are paired t intervals with Bonferroni's correction, so that the chance of any false verdict along one "
    "row, or down one column, is at most 5%. The verdict is better or worse if the interval excludes zero"
)


@dataclass(frozen=True)
class Comparison:
    baseline: Row
    difference: Difference
    by_seed: dict[int, float]


def method(board: Board, columns: list[Column]) -> str:
    """How the verdicts in these columns are reached."""
    percent = {board.scale(column).percent for column in columns}
    margin = f", and {WITHIN} if all of it lies inside that margin" * (True in percent)
    return f"{_METHOD}{margin}{', which only percentages have' * (len(percent) > 1)}."


def compare(board: Board, columns: list[Column]) -> dict[tuple[Row, Column], Comparison]:
    """The comparisons of one table, each on the seeds that both sides have.

    A reader looks along a row for a dataset where a method wins, or down a column for a method that does. So each
    comparison is corrected for the tests in its row or in its column, whichever are more.
    """
    pairs = {}
    for column in columns:
        cells = {row: cell for row in (*board.rows, *board.erms) if (cell := board.cell(row, column)).scored}
        scores = {row: cell.by_seed for row, cell in cells.items()}
        for row in (row for row in board.rows if row in cells):
            erm = _baseline(row, cells[row], {erm: cells[erm] for erm in board.erms if erm in cells})
            if erm and (seeds := [seed for seed in scores[row] if seed in scores[erm]]):
                pairs[row, column] = erm, seeds, [scores[row][s] for s in seeds], [scores[erm][s] for s in seeds]
    scales = {column: board.scale(column) for column in columns}
    tested = (key for key, (*_, ours, theirs) in pairs.items() if standard_error(ours, theirs, scales[key[1]]))
    tests = Counter(part for key in tested for part in key)
    return {
        (row, column): Comparison(
            erm,
            difference(ours, theirs, max(tests[row], tests[column]), scales[column]),
            dict(zip(seeds, map(sub, ours, theirs), strict=True)),
        )
        for (row, column), (erm, seeds, ours, theirs) in pairs.items()
    }


def mean_ranks(board: Board, columns: list[Column]) -> tuple[dict[Row, float], int]:
    """Mean ranks, and how many columns they are over: those of the fullest row, among the rows that have them all."""
    scored = {row: [column for column in columns if board.cell(row, column).scored] for row in board.rows}
    ranked = max(scored.values(), key=len)
    rows = [row for row in board.rows if scored[row] == ranked]
    if len(rows) < 2 or not ranked:
        return {}, 0
    ranks: dict[Row, list[float]] = {row: [] for row in rows}
    for column in ranked:
        scale = board.scale(column)
        means = [scale.merit(board.cell(row, column).mean) for row in rows]
        best_first = sorted(means, reverse=True)
        for row, mean in zip(rows, means, strict=True):
            ranks[row].append(best_first.index(mean) + (1 + best_first.count(mean)) / 2)
    return {row: fmean(values) for row, values in ranks.items()}, len(ranked)


def versus_table(board: Board, family: Column | None = None) -> Table | None:
    """Over Table I's columns, or over the variants of `family`. None if there is nothing to compare or rank."""
    columns = board.variants(family) if family else board.columns
    comparisons = compare(board, columns)
    ranks, ranked_over = mean_ranks(board, columns)
    if not comparisons and not ranks:
        return None
    rows = rows_in(board, columns)
    seeds = {column: labels.usual_seeds(board, column) for column in columns}
    lines = []
    for row in rows:
        entries = [_entry(board, row, column, comparisons.get((row, column)), seeds[column]) for column in columns]
        if row in ranks:
            entries.append(Entry(f"{ranks[row]:.2f}", values={"": ranks[row]}))
        elif ranks:
            entries.append(Entry(note="Not ranked: it lacks a column that the ranked rows have."))
        lines.append(Line(board.names[row], entries, row))
    headings = [labels.heading(board, column) for column in columns]
    if ranks:
        headings.append(Heading("Mean rank", ("1 is best", f"of {len(ranks)} rows", counted(ranked_over, "column"))))
    unit = " in points" if labels.unit(board, columns) else ""
    caption = f"Difference from ERM{unit}, with its verdict and its 95% interval over seeds. "
    if not board.measure.standard:
        caption = f"{board.measure.title}. {caption}"
    if any(comparison.difference.interval for comparison in comparisons.values()):
        caption += method(board, columns) + " Only the rows and columns shown are counted." * board.chosen
    else:
        caption += "A verdict needs ERM, and at least two seeds (--seeds); three to five are better."
    name = f"{family.key}-versus-erm" if family else "versus-erm"
    title = f"{family.title} by variant, against ERM" if family else "Against ERM"
    return Table(name, board.protocol, title, caption, headings, lines, labels.remarks(board, columns, rows))


def has_intervals(table: Table) -> bool:
    """Without one, every verdict is "can't tell"."""
    return any(entry.values.get("low") is not None for line in table.lines for entry in line.entries)


def _baseline(row: Row, cell: Cell, erms: dict[Row, Cell]) -> Row | None:
    """The ERM row nearest to `row`: not cut shorter, then alike in networks and switches, budget and overrides."""
    own = set(row.overrides)

    def distance(erm: Row) -> tuple[int, ...]:
        unlike = _set_up(erms[erm]) != _set_up(cell)
        shorter = float(erm.budget.get("epochs") or math.inf) < float(row.budget.get("epochs") or math.inf)
        return shorter, unlike, erm.budget != row.budget, len(set(erm.overrides) - own), -len(erm.overrides)

    # An ERM row with overrides is itself compared with a plainer one.
    return min((erm for erm in erms if row.method != "erm" or set(erm.overrides) < own), key=distance, default=None)


def _set_up(cell: Cell) -> list[str]:
    """The networks and switches on each dataset. Labels won't do: a row may name a value that is the default."""
    return [record.recipe.networks_and_switches for record in next(iter(cell.runs.values()))]


def _entry(board: Board, row: Row, column: Column, comparison: Comparison | None, usual_seeds: int) -> Entry:
    cell = board.cell(row, column)
    if not cell.scored:
        return Entry(note=cell.note)
    if comparison is None:
        if row.method == "erm":
            seeds = "" if len(cell.runs) == usual_seeds else counted(len(cell.runs), "seed")
            return Entry("baseline", seeds, note=cell.note)
        return Entry(note="ERM has no score on these seeds. Add erm to --methods.")
    found, baseline = comparison.difference, comparison.baseline
    notes = [cell.note]
    if {found.seeds} != {usual_seeds, len(cell.runs), len(board.cell(baseline, column).runs)}:
        notes.append(f"Compared on the {counted(found.seeds, 'seed')} that it shares with ERM.")
    unlike = ["whose budget differs"] if baseline.budget != row.budget else []
    if row.method != "erm" and _set_up(cell) != _set_up(board.cell(baseline, column)):
        unlike.append("whose networks or switches differ")
    if unlike:
        notes.append(f"Against {board.names[baseline]}, {' and '.join(unlike)}.")
    elif board.names[baseline] != baseline.title:
        notes.append(f"Against {board.names[baseline]}.")
    if found.interval is None and found.seeds > 1:
        notes.append("No interval: no score varies with the seed.")
    low, high = found.interval or (None, None)
    scale = found.scale
    return Entry(
        f"{scale.signed(found.mean)} {found.words}",
        f"{low:+.{scale.decimals}f} to {high:+.{scale.decimals}f}" if found.interval else "",
        note=" ".join(filter(None, notes)),
        values={
            "difference": found.mean,
            "low": low,
            "high": high,
            "verdict": found.verdict,
            "seeds": found.seeds,
            "baseline": baseline.label,
            "metric": board.metric(column),
            "data": labels.provenance(board, column),
            WITHIN: found.small if found.interval and scale.percent else None,
        },
        quantity=f"difference from {board.names[baseline]} in {labels.quantity(board, column)}",
        by_seed=comparison.by_seed,
        scale=scale,
    )
