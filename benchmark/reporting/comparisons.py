"""Figures that set methods side by side: against ERM, against published figures, by bias and by cost."""

from statistics import fmean, median
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from ..tables import labels
from ..tables.board import Board, spread
from ..tables.published import likeness, published
from ..tables.significance import MARGIN, WITHIN
from ..tables.versus import compare, method
from .drawing import BLUE, GREEN, GREY, ORANGE, Chart, label, legend, method_styles, panel_title, panels, score_label

_VERDICTS = {"better": (GREEN, ">"), WITHIN: (BLUE, "s"), "can't tell": (GREY, "o"), "worse": (ORANGE, "<")}
_MEASURED: dict[str, Any] = {"color": BLUE, "marker": "o"}
_QUOTED: dict[str, Any] = {"color": ORANGE, "marker": "D", "markerfacecolor": "white"}
_MOST_ROWS = 40


def differences(board: Board) -> Chart:
    name, title = "versus-erm", "Differences from ERM"
    comparisons = compare(board, board.columns)
    if not comparisons:
        return Chart(name, title, "Run erm and another method on the same datasets, with --seeds 3 or more.")
    compared = {part for key in comparisons for part in key}
    rows = [row for row in board.rows if row in compared]
    shown = rows[:_MOST_ROWS]
    columns = [column for column in board.columns if column in compared]
    figure, axes = panels(len(columns), 4, 2.5, 1.0 + 0.2 * len(shown), sharey=True)
    for ax, column in zip(axes, columns, strict=True):
        found = {y: comparisons[row, column].difference for y, row in enumerate(shown) if (row, column) in comparisons}
        scale = board.scale(column)
        if scale.percent:
            ax.axvspan(-MARGIN, MARGIN, color=BLUE, alpha=0.08, linewidth=0)
        ax.axvline(0, color="black", linewidth=0.9)
        for y, difference in found.items():
            colour, marker = _VERDICTS[difference.verdict]
            if difference.interval:
                ax.plot(difference.interval, [y, y], color=colour)
            ax.plot(difference.mean, y, marker, color=colour)
        # One very wide interval shouldn't flatten the rest, so it may run off the panel.
        ends = [max(map(abs, d.interval or [d.mean])) for d in found.values()] or [1.0]
        least, most = (1.2 * MARGIN, 50) if scale.percent else (10.0**-scale.decimals, max(ends))
        reach = max(min(max(ends), 3 * median(ends), most), *(1.3 * abs(d.mean) for d in found.values()), least)
        ax.set(xlim=(-1.05 * reach, 1.05 * reach), title=panel_title(board, column, shown))
        ax.set_xlabel(f"Δ {labels.metric_name(board, column)}{' (points)' * scale.percent}")
        if scale.sign < 0:
            ax.invert_xaxis()  # Better is to the right in every panel.
        _name_rows(ax, [board.names[row] for row in shown])
    legend(figure, {verdict: Line2D([], [], color=c, marker=m) for verdict, (c, m) in _VERDICTS.items()})
    band = ", and the band is the margin" * any(board.scale(column).percent for column in columns)
    caption = (
        f"Each bar is a 95% interval over seeds{band}. A mark without a bar has no interval, as with one seed. "
        f"{method(board, columns)}"
    )
    if any(board.names[each.baseline] != each.baseline.title for each in comparisons.values()):
        caption += " A row is set against the ERM with its own networks and switches, where there is one."
    if len(shown) < len(rows):
        caption += f" The first {len(shown)} of {len(rows)} rows are drawn."
    return Chart(name, title, caption, figure)


def against_published(board: Board) -> Chart:
    name, title = "published", "Measured against published"
    pairs = {
        (row, column): quoted
        for row in board.rows
        for column in board.columns
        if (quoted := published(row, column)) and board.cell(row, column).scored
    }
    if not pairs:
        return Chart(name, title, "Run the paper's methods on all variants of a family, as with --datasets tpg.")
    paired = {part for key in pairs for part in key}
    rows = [row for row in board.rows if row in paired]
    columns = [column for column in board.columns if column in paired]
    figure, axes = panels(len(columns), 4, 2.5, 1.15 + 0.24 * len(rows), sharey=True)
    for ax, column in zip(axes, columns, strict=True):
        for y, row in enumerate(rows):
            cell = board.cell(row, column)
            if cell.scored:
                ax.errorbar(cell.mean, y - 0.15, xerr=spread(cell.scores()), **_MEASURED)
            if quoted := pairs.get((row, column)):
                ax.errorbar(quoted.mean, y + 0.15, xerr=quoted.std, **_QUOTED)
        level = likeness(board, column).level
        ax.set(title=f"{panel_title(board, column, rows)}\n{level.upper()}", xlabel=score_label(board, column))
        if level == "not comparable":
            ax.set_facecolor("#f1f2f4")
        _name_rows(ax, [board.names[row] for row in rows])
    legend(figure, {"measured here": Line2D([], [], **_MEASURED), "published (DLG Table I)": Line2D([], [], **_QUOTED)})
    caption = "Means, with one standard deviation. In a grey panel, a gap says nothing about a method."
    return Chart(name, title, caption, figure)


def bias(board: Board) -> Chart:
    name, title = "bias", "Accuracy against bias strength"
    styles = method_styles(board)
    families = {}
    for column in board.columns:
        variants = board.variants(column)
        family = column.family
        if family and family.bias and sum(bool(board.data(variant)) for variant in variants) > 1:
            families[column] = family, variants
    if not families:
        return Chart(name, title, "Run two or more variants of TPG or SP-Motif, as with --datasets tpg spmotif.")
    figure, axes = panels(len(families), 2, 5.0, 3.7)
    handles = {}
    for ax, (column, (family, variants)) in zip(axes, families.items(), strict=True):
        suffixes = [family.suffix(variant.key) for variant in variants]
        places = [family.bias[suffix] for suffix in suffixes]
        for i, (row, style) in enumerate(styles.items()):
            cells = {x: cell for x, v in zip(places, variants, strict=True) if (cell := board.cell(row, v)).scored}
            if cells:
                # A small sideways shift keeps the error bars of different methods apart.
                shift = (i - (len(styles) - 1) / 2) * (places[-1] - places[0]) * min(0.008, 0.12 / len(styles))
                stds = [spread(cell.scores()) or 0 for cell in cells.values()]
                means = [cell.mean for cell in cells.values()]
                ax.errorbar([x + shift for x in cells], means, stds, elinewidth=0.7, **style)
                handles[row] = Line2D([], [], **style)
        ax.axhline(100 / family.classes, color=GREY, linestyle=":", linewidth=1)
        ax.set_xticks(places, [suffix[1:].replace("-", ", ") for suffix in suffixes])
        ax.set(title=panel_title(board, column, styles), xlabel=family.bias_title, ylabel=score_label(board, column))
    legend(figure, {label(board.names[row]): handles[row] for row in styles if row in handles})
    caption = (
        "The shortcut grows stronger to the right. Bars are one standard deviation, and the dotted line is chance."
    )
    return Chart(name, title, caption, figure)


def cost(board: Board) -> Chart:
    name, title = "cost", "Score against training cost"
    styles = method_styles(board)
    points = {
        (row, column): (max(fmean(cell.scores(lambda record: record.seconds)), 0.01), cell)
        for row in styles
        for column in board.columns
        if (cell := board.cell(row, column)).scored
    }
    if not points:
        return Chart(name, title, "No cell of the leaderboard has a score yet.")
    drawn = {part for key in points for part in key}
    columns = [column for column in board.columns if column in drawn]
    figure, axes = panels(len(columns), 4, 2.6, 2.8)
    for ax, column in zip(axes, columns, strict=True):
        here = {row: point for (row, where), point in points.items() if where == column}
        for row, (seconds, cell) in here.items():
            ax.errorbar(seconds, cell.mean, spread(cell.scores()), elinewidth=0.7, markersize=6, **styles[row])
        least, most = (extreme(seconds for seconds, _ in here.values()) for extreme in (min, max))
        ax.set(title=panel_title(board, column, here), xlabel="Seconds per run", ylabel=score_label(board, column))
        if board.scale(column).sign < 0:
            ax.invert_yaxis()  # Better is up in every panel.
        if most > 5 * least:
            ax.set_xscale("log")
            ax.xaxis.set_major_locator(
                LogLocator(subs=(1, 2, 5) if most < 15 * least else (1, 3) if most < 100 * least else (1,))
            )
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(NullFormatter())
        else:
            ax.set_xlim(0, 1.1 * most)
    handles = {label(board.names[row]): Line2D([], [], linestyle="", **s) for row, s in styles.items() if row in drawn}
    legend(figure, handles)
    caption = "Up and to the left is better. Seconds include any assistant's training, but no tuning trials."
    if len({(r.environment.get("device"), r.environment.get("processor")) for r in board.records}) > 1:
        caption += " These runs used more than one kind of processor or device, so their times are not all alike."
    return Chart(name, title, caption, figure)


def _name_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), [label(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
