"""Tables as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from ...escaping import csv_text
from ...storage.records import Value
from ...text import printable_line
from ..layout import Heading, Table
from .sheet import Sheet, Strip

_FIRST = ["protocol", "method", "label"]


def as_csv(tables: list[Table]) -> str:
    """A line for each of the tables' lines, and a few fields for each column."""
    by_column = [field for fields in _fields(tables).values() for field in fields]
    return csv_file([*_FIRST, *by_column, "remarks"], (line for table in tables for line in _lines(table)))


def csv_sheet(table: Table) -> Sheet:
    by_title = _fields([table])

    def strip(values: Mapping[str, Value]) -> Strip:
        def part(fields: list[str]) -> str:
            return _joined([None, *map(values.get, fields)])

        cells = [part(by_title[_title(heading)]) for heading in table.headings]
        return Strip(_joined(map(values.get, _FIRST)), cells, part(["remarks"]))

    header = {field: field for fields in (_FIRST, *by_title.values(), ["remarks"]) for field in fields}
    return Sheet([strip(header)], [[strip(line)] for line in _lines(table)])


def csv_file(header: Sequence[str], lines: Iterable[Mapping[str, Value]]) -> str:
    return "".join(f"{_joined(values)}\n" for values in (header, *(map(line.get, header) for line in lines)))


def _joined(values: Iterable[Value]) -> str:
    buffer = io.StringIO()
    guarded = (csv_text(printable_line(value)) if isinstance(value, str) else value for value in values)
    csv.writer(buffer, lineterminator="").writerow(guarded)
    return buffer.getvalue()


def _title(heading: Heading) -> str:
    return f"{heading.title} {heading.suffix}".strip()


def _fields(tables: list[Table]) -> dict[str, list[str]]:
    """The names of each column's fields, by its title."""
    names: dict[str, dict[str, Value]] = {}
    for table in tables:
        for line in table.lines:
            for heading, entry in zip(table.headings, line.entries, strict=True):
                names.setdefault(_title(heading), {}).update(entry.values)
    return {title: [f"{title} {name}".strip() for name in (*names[title], "note")] for title in names}


def _lines(table: Table) -> Iterable[dict[str, Value]]:
    for line in table.lines:
        values: dict[str, Value] = {"protocol": table.protocol, "method": line.name, "remarks": " ".join(table.remarks)}
        values["label"] = line.row.label if line.row else None
        for heading, entry in zip(table.headings, line.entries, strict=True):
            for name, value in (entry.values | {"note": entry.note}).items():
                # Rounded, so that the last digits of a t quantile can't differ between machines.
                rounded = round(value, entry.scale.decimals + 2) + 0.0 if isinstance(value, float) else value
                values[f"{_title(heading)} {name}".strip()] = rounded
        yield values
