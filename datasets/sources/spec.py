"""What it takes to build a dataset from one source."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from ..cache.locations import Locations
from ..catalog import FAMILY_OF
from ..core.dataset import Dataset, Features, Provenance

if TYPE_CHECKING:
    from ..core.split import Split

Item = TypeVar("Item")


@dataclass(frozen=True)
class Download:
    """One file at its publisher."""

    url: str
    file: str
    """Its name once it is here. If that isn't one of the source's files, it is a zip archive that holds them."""
    checksum: str | None = None
    """Such as "sha256:58b5...", where one is known for the file as a whole."""


@dataclass(frozen=True)
class SourceSpec:
    """One source of one dataset."""

    key: str
    """Names the source's folders in the cache."""
    provenance: Provenance
    source: str
    builder: "Callable[[BuildContext], Dataset] | None" = None
    version: int = 1
    """Raise it with any change to what the builder makes, so that caches are rebuilt."""
    folders: tuple[str, ...] = ()
    """Where the files lie under the data folder. The first is the documented place."""
    files: tuple[str, ...] = ()
    """Paths within that folder, or glob patterns where publishers differ in spelling."""
    checksums: Mapping[str, str] = field(default_factory=dict)
    """The sha256 that each file must have to count as this source. Without any, the files are taken as they come."""
    downloads: tuple[Download, ...] = ()
    page: str = ""
    """Where a person can get the files with a browser, if not at the downloads' own addresses."""
    still_served: tuple[int, ...] = ()
    """Earlier versions, whose builds lack only id_val and id_test, and so will do once the raw files are gone."""


@dataclass(frozen=True)
class BuildContext:
    """What a builder is given."""

    name: str
    spec: SourceSpec
    files: tuple[Path, ...]
    """The source's files, in its order."""
    scratch: Path
    """A folder that outlives an interrupted build. It is made by the builder that needs it, and removed at the end."""
    locations: Locations
    progress: bool = False

    def dataset(
        self,
        splits: Sequence["Split"],
        features: Features,
        class_names: tuple[str, ...],
        featuriser: Literal["ogb", "drugood"] | None = None,
        identity: Sequence[bytes] = (),
        counted: tuple[int, int] = (0, 0),
    ) -> Dataset:
        """The builder's result, with a fingerprint of its content unless an `identity` is given.

        A rebuild's floating-point values differ in their last digits between machines, so it gives its source data
        as its identity. That and the source's version then make the fingerprint.

        Where no checksum vouches for the files, `counted` is how many items they hold and how many the publisher's do.
        """
        from ..cache.store import fingerprint

        spec, (train, val, test) = self.spec, splits
        if identity:
            digest = hashlib.sha256(f"{spec.key} {spec.version}".encode())
            for part in identity:
                digest.update(hashlib.sha256(part).digest())
            mark = digest.hexdigest()[:16]
        else:
            mark = fingerprint(train, val, test)
        found, published = counted
        aside = "" if found == published else f"; {found:,} items in place of the published {published:,}"
        facts = (FAMILY_OF[self.name].metric, spec.provenance, spec.source + aside)
        return Dataset(self.name, train, val, test, features, class_names, *facts, mark, featuriser)

    def track(self, items: Iterable[Item], doing: str, total: int | None = None) -> Iterable[Item]:
        """The items, behind a progress bar if one is wanted."""
        if not self.progress:
            return items
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import track

        return track(items, escape(f"{self.name}: {doing}"), total, console=Console(stderr=True))
