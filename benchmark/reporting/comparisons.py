"""Figures that set methods side by side: against ERM, against published figures, by bias and by cost.

Each function takes one protocol's runs, and gives no chart if they have nothing for it.
"""

from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator
from pandas import DataFrame

from ...datasets.catalog import FAMILIES
from ..tables.cells import cells_of
from ..tables.cost import timed
from ..tables.frame import by_variant, parts
from ..tables.overall import contents, pool, titles
from ..tables.published import beside_published
from ..tables.statistics import MARGIN, OPEN, WITHIN
from ..tables.versus import caption, compare
from ..text import counted
from .drawing import BLUE, GREEN, GREY, ORANGE, Chart, label, legend, panel_title, panels, row_styles, score_label

_VERDICTS = {"better": (GREEN, ">"), WITHIN: (BLUE, "s"), OPEN: (GREY, "o"), "worse": (ORANGE, "<")}
_MEASURED: dict[str, Any] = {"color": BLUE, "marker": "o", "linestyle": ""}
_QUOTED: dict[str, Any] = {"color": ORANGE, "marker": "D", "markerfacecolor": "white", "linestyle": ""}
_MOST_ROWS = 40


def overall(runs: DataFrame) -> Iterator[Chart]:
    if not (cells := pool(compare(runs))).empty:
        figure, limit = _intervals(cells, 3.6, _pooled_labels)
        text = f"{caption(cells, 'Mean difference')} {contents(cells)}{limit}"
        yield Chart("overall", f"Overall, against {runs.versus.iloc[0]}", text, figure)


def differences(runs: DataFrame) -> Iterator[Chart]:
    def labels(column: DataFrame) -> tuple[str, str]:
        return panel_title(column), f"Δ {column.metric.iloc[0]}{' (points)' * column.scale.iloc[0].percent}"

    if (cells := compare(runs)).difference.notna().any():
        figure, limit = _intervals(cells, 2.2, labels)
        text = caption(cells) + limit
        if any(other.name != other.versus for other in cells.reference.dropna()):
            text += " A row is set against the reference with its own networks and shared settings, where there is one."
        yield Chart("versus-erm", f"Differences from {runs.versus.iloc[0]}", text, figure)


def _pooled_labels(column: DataFrame) -> tuple[str, str]:
    pooled = ", ".join(titles(column))
    title = f"{column.title.iloc[0]}\n{label(pooled) if len(pooled) <= 44 else counted(len(titles(column)), 'column')}"
    return title, f"Mean difference from {label(column.versus.iloc[0], 24)} (points)"


def _intervals(every: DataFrame, width: float, labels: Callable[[DataFrame], tuple[str, str]]) -> tuple[Figure, str]:
    """A panel of differences for each column, and what a caption must add. `labels` gives a title and an axis label."""
    cells = every[every.difference.notna()]
    names = list(every["name"][every.label.isin(cells.label)].unique())
    shown, columns = names[:_MOST_ROWS], parts(cells, "column")
    figure, axes = panels(len(columns), width, 0.3 + 0.2 * len(shown), shown)
    partial = False
    for ax, column in zip(axes, columns, strict=True):
        found, scale = list(column[column["name"].isin(shown)].itertuples()), column.scale.iloc[0]
        if scale.percent:
            ax.axvspan(-MARGIN, MARGIN, color=BLUE, alpha=0.08, linewidth=0)
        ax.axvline(0, color="black", linewidth=0.9)
        for cell in found:
            (colour, marker), y = _VERDICTS[cell.verdicts[0]], shown.index(cell.name)
            low, high = cell.interval or [cell.difference.mean] * 2
            hollow = "parts" in column and len(cell.parts) < len(titles(column))
            style: dict[str, Any] = {
                "color": colour,
                "marker": marker,
                "markerfacecolor": "white" if hollow else colour,
            }
            ax.plot([low, cell.difference.mean, high], [y] * 3, markevery=[1], **style)
            partial |= hollow
        # One very wide interval shouldn't flatten the rest, so it may run off the panel.
        means, ends = [cell.difference.mean for cell in found], [end for cell in found for end in cell.interval or ()]
        least = 1.2 * MARGIN if scale.percent else 10.0**-scale.decimals
        far = max(3 * median(map(abs, ends or [0])), *(1.3 * abs(mean) for mean in means), least)
        points = [-least, least, *means, *(min(max(end, -far), far) for end in ends)]
        pad = 0.05 * (max(points) - min(points))
        # Better is to the right in every panel.
        title, xlabel = labels(column)
        ax.set(xlim=(min(points) - pad, max(points) + pad)[:: scale.sign], title=title, xlabel=xlabel)
    handles = {verdict: Line2D([], [], color=c, marker=m) for verdict, (c, m) in _VERDICTS.items()}
    if partial:
        handles["only some columns"] = Line2D([], [], color=GREY, marker="o", markerfacecolor="white")
    legend(figure, handles)
    band = " The band is the margin." * any(scale.percent for scale in cells.scale)
    band += " A point without a line has no interval." * any(cells.interval.isna())
    return figure, band + f" The first {len(shown)} of {len(names)} rows are drawn." * (len(shown) < len(names))


def against_published(runs: DataFrame) -> Iterator[Chart]:
    cells = beside_published(runs)
    paired = cells[cells.scored & cells.published.notna()]
    if paired.empty:
        return
    cells = cells[cells.label.isin(paired.label) & cells.column.isin(paired.column)]
    names, columns = list(cells["name"].unique()), parts(cells, "column")
    figure, axes = panels(len(columns), 2.2, 0.3 + 0.24 * len(names), names)
    for ax, column in zip(axes, columns, strict=True):
        measured = [(y - 0.15, c.mean, c.std or 0) for y, c in enumerate(column.itertuples()) if c.scored]
        quoted = [(y + 0.15, *c.published) for y, c in enumerate(column.itertuples()) if c.scored and c.published]
        for points, style in ((measured, _MEASURED), (quoted, _QUOTED)):
            places, means, stds = zip(*points, strict=True)
            ax.errorbar(means, places, xerr=stds, **style)
        likeness = column.likeness.iloc[0]
        ax.set(title=f"{panel_title(column)}\n{likeness.upper()}", xlabel=score_label(column))
        if likeness == "not comparable":
            ax.set_facecolor("#f1f2f4")
    legend(figure, {"measured here": Line2D([], [], **_MEASURED), "published (DLG Table I)": Line2D([], [], **_QUOTED)})
    text = "Means, with one standard deviation. In a grey panel, a gap says nothing about a method."
    yield Chart("published", "Measured against published", text, figure)


def bias(runs: DataFrame) -> Iterator[Chart]:
    styles = row_styles(runs)
    biased = runs[runs.family.isin([name for name in FAMILIES if FAMILIES[name].bias]) & runs["name"].isin(styles)]
    columns = [part for part in parts(biased, "column") if part.dataset[part.score.notna()].nunique() > 1]
    if not columns:
        return
    figure, axes = panels(len(columns), 4.4, 2.9)
    handles = {}
    for ax, column in zip(axes, columns, strict=True):
        family, cells = FAMILIES[column.family.iloc[0]], cells_of(by_variant(column))
        places = {variant: family.bias[family.suffix(variant)] for variant in cells.column}
        span = max(places.values()) - min(places.values())
        for i, (name, style) in enumerate(styles.items()):
            if len(line := cells[cells.scored & (cells["name"] == name)]):
                # A small sideways shift keeps the error bars of different methods apart.
                shift = (i - (len(styles) - 1) / 2) * span * min(0.008, 0.12 / len(styles))
                stds = [std or 0 for std in line["std"]]
                ax.errorbar(
                    [places[each] + shift for each in line.column], list(line["mean"]), stds, elinewidth=0.7, **style
                )
                handles[name] = Line2D([], [], **style)
        ax.axhline(100 / family.classes, color=GREY, linestyle=":", linewidth=1)
        ax.set_xticks(list(places.values()), [family.suffix(variant)[1:].replace("-", ", ") for variant in places])
        title = panel_title(cells.assign(title=column.title.iloc[0]))
        ax.set(title=title, xlabel=family.bias_title, ylabel=score_label(cells))
    legend(figure, {label(name): handles[name] for name in styles if name in handles})
    text = "The shortcut grows stronger to the right. Bars are one standard deviation, and the dotted line is chance."
    yield Chart("bias", "Accuracy against bias strength", text, figure)


def cost(runs: DataFrame) -> Iterator[Chart]:
    styles, cells = row_styles(runs), cells_of(runs)
    times, processor = timed(runs, lambda record: max(record.seconds, 0.01))
    cells = cells.assign(seconds=times["mean"])[cells.scored & cells["name"].isin(styles)]
    untimed, cells = cells[cells.seconds.isna()], cells.dropna(subset="seconds")
    if cells.empty:
        return
    columns = parts(cells, "column")
    figure, axes = panels(len(columns), 2.0, 1.9)
    for ax, column in zip(axes, columns, strict=True):
        for cell in column.itertuples():
            ends = [cell.mean - (cell.std or 0), cell.mean, cell.mean + (cell.std or 0)]
            ax.plot([cell.seconds] * 3, ends, linewidth=0.7, markersize=6, markevery=[1], **styles[cell.name])
        ax.set(title=panel_title(column), xlabel="Seconds per run", ylabel=score_label(column))
        if column.scale.iloc[0].sign < 0:
            ax.invert_yaxis()  # Better is up in every panel.
        if (ratio := column.seconds.max() / column.seconds.min()) > 5:
            ax.set_xscale("log")
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio < 15 else (1, 3) if ratio < 100 else (1,)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_locator(NullLocator())
        else:
            ax.set_xlim(0, 1.1 * column.seconds.max())
    drawn = set(cells["name"])
    legend(figure, {label(name): Line2D([], [], linestyle="", **styles[name]) for name in styles if name in drawn})
    text = "Up and to the left is better. Seconds include any assistant's training, but no tuning trials."
    if len(untimed):
        text += f" Left out of some panels, with no seed on this processor: {', '.join(untimed['name'].unique())}."
    yield Chart("cost", "Score against training cost", text, figure, f"Times count only the runs on {processor}.")
