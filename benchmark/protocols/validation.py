"""Holds a protocol's file to the schema. Each fault is named by its key, as in `data.all.schedule.lr`."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import Any, get_args, get_type_hints

from ...datasets.catalog import FAMILY_OF
from ...datasets.core.dataset import Provenance
from ...datasets.errors import GraphshiftError, check_names, unknown_name
from ...methods.architecture import check_kind
from ...methods.settings import converted
from .schema import ProtocolFile, Schedule, Setup

_SET_BY_GRAPHSHIFT = ("cap", "source_hash")


def checked(content: dict[str, Any]) -> ProtocolFile:
    """A table may leave any key out, since it adds to others."""
    values = _table(content, ProtocolFile, "")
    for name, table in values.get("data", {}).items():
        if variant := next((each for each in FAMILY_OF if each.startswith(f"{name}.")), None):
            raise GraphshiftError(f'A name with a dot needs quotes, as in [data."{variant}"].')
        values["data"][name] = _table(table, Setup, f"data.{name}")
    return ProtocolFile(**values)


def _table(table: Any, kind: type, where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise GraphshiftError(f"{where} must be a table, with keys from: {', '.join(_hints(kind))}.")
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in _hints(kind):
            raise _unknown_key(key, kind, where)
        hint, path = _hints(kind)[key], f"{where}.{key}".lstrip(".")
        values[key] = _table(value, hint, path) if _is_table(hint) else converted(value, hint, path)
    if "kind" in values:
        check_kind(values["kind"])
    check_names(f"provenance in {where}.sources,", values.get("sources", ()), get_args(Provenance))
    return values


def _unknown_key(key: str, kind: type, where: str) -> GraphshiftError:
    """A key that is known elsewhere has been put in the wrong table."""
    table = "data.all" if kind is ProtocolFile else ".".join(where.split(".")[:2])
    known = [*_hints(ProtocolFile), *(f"{table}.{path}" for path in _paths(Setup))]
    wanted = "kind" if key == "backbone" else key
    place = f"in {where}" if where else "at the top of the file"
    if key in _hints(ProtocolFile):
        return GraphshiftError(f"'{key}' is {place}. It belongs at the top of the file, above the first [table].")
    if homes := [path for path in known if path.rpartition(".")[2] == wanted]:
        return GraphshiftError(f"Unknown key '{key}' {place}. Did you mean {' and '.join(homes)}?")
    return unknown_name(f"key {place},", key, _hints(kind))


def _paths(kind: type) -> Iterator[str]:
    for key, hint in _hints(kind).items():
        yield key
        if _is_table(hint):
            yield from (f"{key}.{path}" for path in _paths(hint))


def _is_table(hint: Any) -> bool:
    return hint is Schedule or is_dataclass(hint)


@cache
def _hints(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {key: hint for key, hint in hints.items() if key not in _SET_BY_GRAPHSHIFT}
