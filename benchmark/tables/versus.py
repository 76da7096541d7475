"""Each row against a reference row, column by column, and the rows' mean ranks."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from pandas import DataFrame, Series

from ..storage.records import Value
from ..text import counted, in_a_list
from .cells import Scale, cells_of
from .layout import Entry, Table
from .leaderboard import heading, is_standard, score_entry
from .scores import SPLITS
from .statistics import WITHIN, corrections, difference, verdicts


def compare(runs: DataFrame) -> DataFrame:
    """The shown cells, with the `reference` cell of each, their `difference`, its `interval` and its `verdicts`.

    All four are None for a cell that has no reference.
    """
    references: dict[str, list[Any]] = defaultdict(list)
    for cell in cells_of(runs[runs.is_reference]).itertuples() if runs.is_reference.any() else ():
        references[cell.column] += [cell] * cell.scored
    cells, lines = cells_of(runs[runs.shown]), []
    for cell in cells.itertuples():
        other = _nearest(cell, references[cell.column]) if cell.scored else None
        lines.append({"reference": other, "difference": other and difference(cell.scores, other.scores)})
    return with_verdicts(cells.join(DataFrame(lines, dtype=object)))


def with_verdicts(cells: DataFrame) -> DataFrame:
    """With the `interval` and the `verdicts` of each cell's `difference`.

    A reader looks along a row for a dataset where a method wins, or down a column for a method that does. So each
    interval is corrected within both, and the stricter counts. In a column, borrowed cells are corrected apart.
    """
    groups, every = defaultdict(list), list(cells.itertuples())
    for cell in every:
        for key in (cell.label, (cell.column, cell.borrowed)) if cell.difference else ():
            groups[key].append(cell)
    tests: Counter[int] = Counter()
    for group in groups.values():
        steps = corrections([cell.difference for cell in group], [cell.scale.percent for cell in group])
        tests |= Counter(dict(zip((cell.Index for cell in group), steps, strict=True)))
    intervals = [cell.difference and cell.difference.interval(tests[cell.Index]) for cell in every]
    found = [c.difference and verdicts(i, c.scale.sign, c.scale.percent) for c, i in zip(every, intervals, strict=True)]
    return cells.assign(interval=Series(intervals, dtype=object), verdicts=Series(found, dtype=object))


def caption(cells: DataFrame, what: str = "Difference") -> str:
    """What the differences in these cells are, and how their verdicts are reached."""
    versus, percent = cells.versus.iloc[0], {scale.percent for scale in cells.scale}
    text = "" if is_standard(cells) else f"{SPLITS[cells.split.iloc[0]]} {in_a_list(list(cells.metric.unique()))}. "
    text += f"{what} from {versus}{' in points' * all(percent)}, with its verdict and its 95% interval over seeds. "
    if cells.interval.isna().all():
        return f"{text}A verdict needs {versus}, and at least two seeds (--seeds); three to five are better."
    margin = f", and {WITHIN} if all of it lies inside that margin" * any(percent)
    apart = " Borrowed rows are corrected apart from the others." * (
        cells.borrowed[cells.interval.notna()].nunique() > 1
    )
    return (
        f"{text}These are t intervals with Holm's correction, so that the chance of any false verdict along one of the "
        f"rows shown, or down one of the columns, is about 5%.{apart} The verdict is better or worse if the interval "
        f"excludes zero{margin}{', which only percentages have' * (len(percent) > 1)}."
    )


def ranks(cells: DataFrame) -> DataFrame:
    """Rows x columns of ranks, over the columns of the fullest row, among the rows that have them all."""
    signed = [cell.scale.signed_score(cell.mean) if cell.scored else math.nan for cell in cells.itertuples()]
    grid = cells.assign(signed=signed).pivot(index="label", columns="column", values="signed").loc[cells.label.unique()]
    grid = grid.loc[:, grid.loc[grid.count(axis=1).idxmax()].notna()].dropna()
    return grid.rank(ascending=False) if len(grid) > 1 else DataFrame()


def versus_table(runs: DataFrame) -> Table | None:
    """None if there is nothing to compare or rank."""
    cells = compare(runs)
    ranked = ranks(cells)
    if cells.reference.isna().all() and ranked.empty:
        return None
    entries = [_entry(cell) for cell in cells.itertuples()]
    title = "Mean rank", "1 is best", f"of {len(ranked)} rows", counted(ranked.shape[1], "column")
    means = ranked.mean(axis=1).to_dict()
    for cell in () if ranked.empty else cells.drop_duplicates("label").itertuples():
        entry = Entry(cell._replace(scale=Scale(-1)), cell.name, title, sums_up=())
        if rank := means.get(cell.label):
            entries.append(replace(entry, text=f"{rank:.2f}", fields={"": rank}, signed_score=-round(rank, 2)))
        else:
            entries.append(replace(entry, note="Not ranked: it lacks a column that the ranked rows have."))
    return Table("versus-erm", f"Against {runs.versus.iloc[0]}", caption(cells), entries)


def difference_entry(cell: Any, title: tuple[str, ...], notes: list[str], fields: dict[str, Value]) -> Entry:
    found, scale, (low, high) = cell.difference, cell.scale, cell.interval or (None, None)
    within = WITHIN in cell.verdicts if cell.interval and scale.percent else None
    if found.parts and not found.varies:
        notes = [*notes, "No interval: no score varies with the seed."]
    return Entry(
        cell,
        cell.name,
        title,
        text=f"{scale.text(found.mean, '+')} {', '.join(cell.verdicts)}",
        detail=f"{low:+.{scale.decimals}f} to {high:+.{scale.decimals}f}" if cell.interval else "",
        note=" ".join(notes),
        fields={
            "difference": found.mean,
            "low": low,
            "high": high,
            "verdict": cell.verdicts[0],
            **fields,
            WITHIN: within,
        },
        signed_score=scale.signed_score(found.mean),
    )


def caveats(cell: Any) -> list[str]:
    """What a reader must know of a cell's difference from its reference."""
    other, notes = cell.reference, [cell.note] * bool(cell.note)
    if cell.scores.keys() != other.scores.keys() or len(cell.scores) != cell.seeds:
        notes.append(f"On {counted(len(cell.scores), 'seed')}, against {len(other.scores)}.")
    unlike = ["whose budget differs"] if other.row.budget != cell.row.budget else []
    if cell.method != other.method and _set_up(cell) != _set_up(other):
        unlike.append("whose networks or shared settings differ")
    if unlike or other.name != cell.versus:
        notes.append(f"Against {', '.join(filter(None, [other.name, ' and '.join(unlike)]))}.")
    return notes


def _nearest(cell: Any, references: list[Any]) -> Any:
    """The reference nearest to the cell: not cut shorter, then alike in networks and switches, budget and overrides."""
    row, overrides = cell.row, set(cell.row.overrides)

    def distance(other: Any) -> tuple[int, ...]:
        shorter = float(other.row.budget.get("epochs") or math.inf) < float(row.budget.get("epochs") or math.inf)
        extra, unlike = len(set(other.row.overrides) - overrides), _set_up(other) != _set_up(cell)
        return shorter, unlike, other.row.budget != row.budget, extra, -len(other.row.overrides)

    # A reference with overrides is itself compared with a plainer one.
    plainer = (other for other in references if not cell.is_reference or set(other.row.overrides) < overrides)
    return min(plainer, key=distance, default=None)


def _set_up(cell: Any) -> list[str]:
    """The networks and switches on each dataset. Labels won't do: a row may name a value that is the default."""
    return [record.recipe.networks_and_switches for record in cell.records[: cell.variants]]


def _entry(cell: Any) -> Entry:
    if not cell.scored:
        return Entry(cell, cell.name, heading(cell), note=cell.note)
    other = cell.reference
    if other is None and cell.is_reference:
        return score_entry(cell, text="baseline", fields={}, signed_score=0.0, quantity="", by_seed={})
    if other is None:
        how = " Add erm to --methods, or name another row with --versus." * (cell.versus == "ERM")
        return Entry(cell, cell.name, heading(cell), note=f"{cell.versus} has no score here.{how}")
    paired = cell.scores.keys() == other.scores.keys()
    fields = {"seeds": len(cell.scores), "baseline": other.label, "metric": cell.measure, "data": cell.provenance}
    return replace(
        difference_entry(cell, heading(cell), caveats(cell), fields),
        quantity=f"difference from {other.name} in {score_entry(cell).quantity}",
        by_seed={seed: score - other.scores[seed] for seed, score in cell.scores.items() if paired},
    )
