"""From the names that users type to the names of datasets."""

from collections.abc import Iterable
from pathlib import Path

from .cache.locations import Locations
from .catalog import FAMILIES, FAMILY_OF
from .errors import GraphshiftError, unknown_name


def imported_names(cache: str | Path | None = None) -> list[str]:
    """The datasets that the user has imported, damaged ones included."""
    folders = Locations.resolve(cache=cache).imported.glob("[!.]*")
    return sorted(folder.name for folder in folders if folder.is_dir())


def expand(names: Iterable[str], cache: str | Path | None = None) -> list[str]:
    """Each family's variants in place of its name, in the order given and without repeats. Letter case is free."""
    known = {name: family.variants for name, family in FAMILIES.items()}
    known |= {name: (name,) for name in (*FAMILY_OF, *imported_names(cache)) if name not in known}
    by_lower = {name.lower(): variants for name, variants in reversed(known.items())}
    # A table's heading, such as "SP-Motif", is a fair thing to type.
    by_lower = {family.title.lower(): family.variants for family in FAMILIES.values()} | by_lower
    expanded: list[str] = []
    for name in [names] if isinstance(names, str) else names:
        variants = known.get(name) or by_lower.get(name.strip().lower())
        if variants is None:
            raise unknown_name("dataset", name, known)
        expanded += variants
    return list(dict.fromkeys(expanded))


def one_dataset(name: str, cache: str | Path | None = None) -> str:
    """The proper spelling of a name that must mean a single dataset."""
    variants = expand([name], cache)
    if len(variants) > 1:
        raise GraphshiftError(f"'{name}' is a family of datasets. Choose one of: {', '.join(variants)}.")
    return variants[0]
