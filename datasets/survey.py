"""Where each of a dataset's sources stands on this machine. Nothing here writes or goes online."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from . import raw, sources
from .dataset import Provenance
from .errors import unknown_name
from .locations import Locations
from .manifest import checksum
from .recipe import Recipe


@dataclass(frozen=True)
class Option:
    """One source of a dataset, with what is here of it."""

    name: str
    recipe: Recipe
    files: raw.Files | None = None
    """Its raw files, if they are at hand."""
    folder: Path | None = None
    """Where the build of those files belongs or, without them, the build that was used last."""
    problem: str = ""
    """Why there are no raw files."""
    blocked: bool = False
    """The user's copy has changed, and serving an earlier build or a download in its place would hide that."""

    @property
    def at_hand(self) -> bool:
        return self.folder is not None

    @property
    def label(self) -> str:
        return f"{self.recipe.provenance} ({self.recipe.source})"

    def with_files(self, files: raw.Files, locations: Locations) -> "Option":
        """The folder is named after the files' contents, so a changed file is never served an old build."""
        digest = hashlib.sha256(" ".join(map(checksum, files)).encode()).hexdigest()[:12]
        return replace(self, files=files, folder=locations.built / self.name / f"{_prefix(self.recipe)}{digest}")


def survey(name: str, locations: Locations) -> list[Option]:
    """A built-in dataset's sources, the most official first."""
    recipes = sources.recipes(name)
    options = [_look(Option(name, recipe), recipes, locations) for recipe in recipes]
    # An unrecognised release is worth a mention only where there is one.
    return [option for option in options if option.at_hand or option.recipe.downloads or option.recipe.page]


def preferred(options: list[Option], provenances: Sequence[str]) -> list[Option]:
    """The options that will do, in the order in which to try them."""
    if not provenances:
        # The unofficial sources are the small downloads, and they need no browser.
        return [option for option in options if option.at_hand] + [o for o in reversed(options) if not o.at_hand]
    provenances = [provenances] if isinstance(provenances, str) else provenances
    for provenance in provenances:
        if provenance not in get_args(Provenance):
            raise unknown_name("source", provenance, get_args(Provenance))
    ranked = sorted(options, key=lambda option: (option.files is None, not option.at_hand))
    return [option for provenance in provenances for option in ranked if option.recipe.provenance == provenance]


def _look(option: Option, recipes: Sequence[Recipe], locations: Locations) -> Option:
    recipe = option.recipe
    if not recipe.files:
        return option.with_files((), locations)
    releases = [other for other in recipes if other.checksums and other.files == recipe.files]
    problem = ""
    for files in raw.supplied(recipe, locations):
        release = next((other for other in releases if raw.mismatch(other, files) is None), None)
        if release is recipe or (release is None and not recipe.checksums):
            return option.with_files(files, locations)
        if release is None:
            cause = "its checksum differs, so it is cut off, changed or from another release"
            problem = f"{raw.mismatch(recipe, files)} isn't the published file: {cause}."
            return replace(option, problem=problem, blocked=True)
        problem = f"{files[0]} is from {release.source}."
    if (downloaded := raw.downloaded(recipe, locations)) is not None:
        return option.with_files(downloaded, locations)
    if problem and not recipe.checksums:
        # The user has put a known release in place of the unrecognised one.
        return option
    builds = (locations.built / option.name).glob(f"{_prefix(recipe)}*")
    latest = max(builds, key=lambda folder: folder.stat().st_mtime_ns, default=None)
    return replace(option, folder=latest, problem=problem or raw.lacking(recipe, locations))


def _prefix(recipe: Recipe) -> str:
    return f"{recipe.key}-v{recipe.version}-"
