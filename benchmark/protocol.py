"""Protocols: the networks, schedule and method settings for each dataset, read from versioned TOML files."""

import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, is_dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta, Struct

from ..datasets.catalog import FAMILIES, FAMILY_OF
from ..datasets.errors import GraphshiftError, unknown_name
from ..methods.architecture import Architecture
from ..methods.catalog import BUILT_IN, SUBGRAPH_METHODS

PROTOCOLS = ("quick", "laptop", "paper")
SUBGRAPH = "subgraph"
"""The table of `methods` for every subclass of SubgraphMethod, a plug-in too."""
Count = Annotated[int, Meta(ge=1)]


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    """Training stops after `epochs`, or after `patience` epochs past `min_epochs` with no better validation score."""

    batch_size: Count = 128
    lr: Annotated[float, Meta(gt=0)] = 1e-3
    weight_decay: Annotated[float, Meta(ge=0)] = 0.0
    epochs: Count = 400
    min_epochs: Annotated[int, Meta(ge=0)] = 0
    patience: Count = 5
    subset: tuple[Count, Count, Count] | None = None
    """At most this many training, validation and test graphs."""


class Setup(Struct, frozen=True, forbid_unknown_fields=True):
    """What a protocol fixes for one dataset."""

    schedule: Schedule
    architecture: Architecture
    sources: tuple[str, ...] = ()
    """The provenances that may be used, the preferred one first. Empty means any."""
    methods: dict[str, dict[str, Any]] = {}

    def settings(self, method: str) -> dict[str, Any]:
        """A built-in method's values, on top of those that all subgraph methods share."""
        shared = self.methods.get(SUBGRAPH, {}) if method in SUBGRAPH_METHODS else {}
        return shared | self.methods.get(method, {})


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int
    seeds: int
    datasets: tuple[str, ...]
    """The default columns. "a|b" means the first of the two that can be had."""
    layers: tuple[dict[str, Any], ...]
    """The `data` tables of the protocols that this one extends, and then its own."""

    def setup(self, dataset: str) -> Setup:
        """Later tables win: within each layer, `all`, then the dataset's kind, its family, and the variant itself."""
        family = FAMILY_OF.get(dataset)
        if family is None:
            names = ["all", "imported"]
        else:
            kind = ["drugood"] if family.name in ("ec50", "ki", "ki-standin") else []
            own = [family.name, dataset]
            # A stand-in or a symmetric version starts from the original's values.
            originals = [name.replace("-standin", "").removesuffix("-symmetric") for name in own]
            names = ["all", *kind, *originals, *own]
        tables: list[dict[str, Any]] = [layer.get(name, {}) for layer in self.layers for name in dict.fromkeys(names)]
        merged = reduce(_merged, tables)
        try:
            _check_keys(merged, Setup)
            _check_names("method", merged.get("methods", {}), [*BUILT_IN, SUBGRAPH])
            return msgspec.convert(merged, Setup)
        except (msgspec.ValidationError, GraphshiftError) as error:
            raise GraphshiftError(f"The protocol {self.name} is wrong for {dataset}. {error}") from None


@cache
def load_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    content = tomllib.loads((Path(__file__).parent / "protocols" / f"{name}.toml").read_text(encoding="utf-8"))
    _check_names(f"key of the protocol {name}", content, ["extends", "version", "seeds", "datasets", "data"])
    _check_names(
        f"table of the protocol {name}", content["data"], ["all", "drugood", "imported", *FAMILIES, *FAMILY_OF]
    )
    inherited = load_protocol(content["extends"]).layers if "extends" in content else ()
    layers = (*inherited, content["data"])
    return Protocol(name, content["version"], content["seeds"], tuple(content["datasets"]), layers)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {key: _merged(base.get(key, {}), value) for key, value in changes.items() if isinstance(value, dict)}
    return base | changes | nested


def _check_keys(table: Any, kind: Any) -> None:
    """msgspec would ignore a dataclass's unknown keys."""
    if isinstance(table, dict) and (is_dataclass(kind) or kind in (Setup, Schedule)):
        hints = get_type_hints(kind)
        _check_names(f"key of the {kind.__name__.lower()}", table, hints)
        for key, value in table.items():
            _check_keys(value, hints[key])


def _check_names(what: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise unknown_name(what, name, known)
