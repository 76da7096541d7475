"""Reads a protocol's file, and merges its tables for one dataset."""

import tomllib
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

import msgspec

from ...datasets.catalog import FAMILIES, FAMILY_OF
from ...datasets.errors import GraphshiftError, check_names
from .schema import Setup, to_setup

PROTOCOLS = ("quick", "laptop", "paper")


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int
    seeds: int
    datasets: tuple[str, ...]
    """The default columns. "a|b" means the first of the two that is available."""
    layers: tuple[dict[str, Any], ...]
    """The `data` tables of the protocols that this one extends, and then its own."""

    def setup(self, dataset: str) -> Setup:
        """Later tables win. Within each layer: `all`, the datasets that this one is like, its family, and itself."""
        names = ["all", "imported"]
        if family := FAMILY_OF.get(dataset):
            inherited = [name + end for name in family.like for end in ("", family.suffix(dataset))]
            names = ["all", *inherited, family.name, dataset]
        tables: list[dict[str, Any]] = [layer.get(name, {}) for layer in self.layers for name in dict.fromkeys(names)]
        try:
            return to_setup(reduce(_merged, tables))
        except (msgspec.ValidationError, GraphshiftError) as error:
            raise GraphshiftError(f"The protocol {self.name} is wrong for {dataset}. {error}") from None


@cache
def load_protocol(name: str) -> Protocol:
    check_names("protocol", [name], PROTOCOLS)
    content = tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))
    check_names(f"key of the protocol {name}", content, ["extends", "version", "seeds", "datasets", "data"])
    check_names(f"table of the protocol {name}", content["data"], ["all", "drugood", "imported", *FAMILIES, *FAMILY_OF])
    inherited = load_protocol(content["extends"]).layers if "extends" in content else ()
    layers = (*inherited, content["data"])
    return Protocol(name, content["version"], content["seeds"], tuple(content["datasets"]), layers)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = {key: _merged(base.get(key, {}), value) for key, value in changes.items() if isinstance(value, dict)}
    return base | changes | nested
