"""Figures of scores along an axis: over epochs, and over the values of a swept setting."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from ..storage.records import BUDGET, OPTIMISER, Row, label_name, label_value, setting_text
from ..tables.board import Board, Cell, Column, spread
from . import glossary
from .drawing import Chart, label, legend, line_style, method_styles, panel_title, panels, score_label

ABLATION = (
    "--methods erm dlg --datasets spmotif-0.9 mnist-75sp "
    "--set dlg.alpha=0,0.25,0.5,0.75 --set dlg.consistency=true,false"
)
# For each dataset, and each combination of the other settings: the row at each value of the swept one.
Sweep = dict[Column, dict[str, dict[Any, Row]]]


def learning(board: Board) -> Chart:
    name, title = "learning-curves", "Learning curves"
    styles = method_styles(board)
    curves: dict[Column, dict[Row, list[float]]] = defaultdict(dict)
    for variant in _variants(board):
        for row in styles:
            cell = board.cell(row, variant)
            by_seed = [record.curves.get("val", []) for (record,) in cell.runs.values()]
            if cell.scored and all(by_seed):
                curves[variant][row] = [fmean(scores) for scores in zip(*by_seed, strict=False)]
    if not curves:
        return Chart(name, title, "No run has finished yet.")
    figure, axes = panels(len(curves), 4, 2.6, 2.3)
    for ax, (variant, by_row) in zip(axes, curves.items(), strict=True):
        for row, curve in by_row.items():
            ax.plot(range(1, len(curve) + 1), curve, linewidth=1, markevery=[-1], markersize=4.5, **styles[row])
        ax.set(title=panel_title(board, variant, by_row), xlabel="Epoch", ylabel=score_label(board, variant, "Val."))
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    drawn = {row for by_row in curves.values() for row in by_row}
    legend(figure, {label(board.names[row]): Line2D([], [], **s) for row, s in styles.items() if row in drawn})
    caption = (
        "Validation score, averaged over seeds until the first of them stopped, where the marker is. "
        "A cell of the leaderboard leads to each run's own curve."
    )
    return Chart(name, title, caption, figure)


def sweeps(board: Board) -> list[Chart]:
    """A chart for each swept setting. Numbers take the axis first, and settings swept along with them become lines."""
    charts = []
    for method in dict.fromkeys(row.method for row in board.rows):
        rows = [row for row in board.rows if row.method == method]
        names = sorted({name for row in rows for name, _ in row.overrides})
        found = {name: sweep for name in names if name not in BUDGET and (sweep := _sweep(board, rows, name, names))}
        drawn: set[Row] = set()
        for name in sorted(found, key=lambda name: (not _numeric(_values(found[name])), -len(_values(found[name])))):
            members = {row for lines in found[name].values() for line in lines.values() for row in line.values()}
            if not members <= drawn:
                drawn |= members
                charts.append(_draw_sweep(board, rows[0], name, found[name]))
    how = f"Give a setting several values. The DLG paper's Fig. 2 ablation is: graphshift run {ABLATION}"
    return charts or [Chart("sweep", "Sweeps", how)]


def _variants(board: Board) -> list[Column]:
    return [variant for column in board.columns for variant in board.variants(column)]


def _settings(row: Row, cell: Cell) -> dict[str, Any]:
    """What a row ran with, so that one which left a setting at its default takes its place on the curve."""
    recipe = next(iter(cell.runs.values()))[0].recipe
    overrides = dict(row.overrides)
    if "trials" in row.budget:  # Its other settings were chosen by the search, and differ from point to point.
        return overrides
    own = {label_name(name): label_value(value) for name, value in recipe.settings.items()}
    return (
        {name: value for name, value in recipe.schedule.items() if name in OPTIMISER}
        | recipe.shared_settings
        | own
        | overrides
    )


def _sweep(board: Board, rows: list[Row], name: str, overridden: list[str]) -> Sweep:
    sweep: Sweep = {}
    for variant in _variants(board):
        lines: dict[str, dict[Any, Row]] = defaultdict(dict)
        for row in rows:
            cell = board.cell(row, variant)
            if cell.scored and name in (settings := _settings(row, cell)):
                others = [o for o in overridden if o != name and o in settings and o not in board.shared_budget]
                value = settings[name] if isinstance(settings[name], int | float) else str(settings[name])
                lines[" ".join(setting_text(other, settings[other]) for other in others)][value] = row
        if curves := {others: line for others, line in lines.items() if len(line) > 1}:
            sweep[variant] = curves
    return sweep


def _values(sweep: Sweep) -> list[Any]:
    values = list(dict.fromkeys(value for lines in sweep.values() for line in lines.values() for value in line))
    return sorted(values) if _numeric(values) else values


def _numeric(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


def _draw_sweep(board: Board, first: Row, name: str, sweep: Sweep) -> Chart:
    values = _values(sweep)
    numeric = _numeric(values)
    # Values such as 0, 0.01, 1 and 100 suit neither a linear nor a logarithmic axis, so they are evenly spaced.
    positive = [value for value in values if numeric and value > 0]
    to_scale = numeric and not (positive and max(positive) >= 30 * min(positive))
    places = {value: value if to_scale else i for i, value in enumerate(values)}
    rows = [row for lines in sweep.values() for line in lines.values() for row in line.values()]
    series = list(dict.fromkeys(others for lines in sweep.values() for others in lines))
    erm = next((row for row in method_styles(board) if row.method == "erm" != first.method), None)
    figure, axes = panels(len(sweep), 4, 4.4 if len(sweep) < 3 else 2.7, 3.2)
    handles = {}
    for ax, (variant, lines) in zip(axes, sweep.items(), strict=True):
        for others, line in lines.items():
            i = series.index(others)
            style = line_style(i)
            cells = {places[value]: board.cell(line[value], variant) for value in values if value in line}
            means, stds = [c.mean for c in cells.values()], [spread(c.scores()) or 0 for c in cells.values()]
            ax.errorbar(list(cells), means, stds, linestyle="-" if numeric else "", capsize=3, elinewidth=0.8, **style)
            handles[label(f"{first.title} {others}".strip(), 70)] = Line2D([], [], **style)
        if erm and board.cell(erm, variant).scored:
            line_of_erm = ax.axhline(board.cell(erm, variant).mean, color="black", linestyle="--", linewidth=1)
            handles[label(board.names[erm])] = line_of_erm
        if len(values) <= 8 or not to_scale:
            ticks = [label(setting_text("", value).removeprefix("="), 16) for value in values]
            ax.set_xticks(list(places.values()), ticks, rotation=45 if sum(map(len, ticks)) > 28 else 0)
            ax.xaxis.set_minor_locator(NullLocator())
        ax.margins(x=0.06 if numeric else 0.3)
        ax.set(title=panel_title(board, variant, rows), xlabel=label(name), ylabel=score_label(board, variant))
    legend(figure, handles)
    caption = "Mean test score, with one standard deviation over seeds. Choose settings on validation, never from this."
    meanings = {each: glossary.setting(first.method, each) for row in rows for each in row.settings}
    footnote = " ".join(f"{each}: {meaning}" for each, meaning in meanings.items() if meaning)
    return Chart(f"sweep-{first.method}-{name}", f"Sweep of {name} in {first.title}", caption, figure, footnote)
