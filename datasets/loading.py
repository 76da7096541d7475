"""From a name to a dataset: choose a source, fetch what it lacks, and build it once."""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from msgspec.structs import replace

from . import raw
from .catalog import FAMILY_OF
from .dataset import Dataset
from .errors import GraphshiftError
from .locations import Locations
from .locks import alone
from .manifest import DamagedDataset, Manifest, verify
from .names import one_dataset
from .recipe import Job
from .survey import Option, preferred, survey


def load(
    name: str,
    data: str | Path | None = None,
    cache: str | Path | None = None,
    offline: bool | None = None,
    sources: Sequence[str] = (),
    progress: bool = False,
) -> Dataset:
    """A built-in or imported dataset, built first if the cache lacks it.

    `data`, `cache` and `offline` default to GRAPHSHIFT_DATA, GRAPHSHIFT_CACHE and GRAPHSHIFT_OFFLINE. `sources` names
    the provenances that will do, in order of preference; with none, the most official one at hand is taken.
    """
    from .store import map_files

    return map_files(*_obtain(name, Locations.resolve(data, cache, offline), sources, progress))


def locate(
    name: str,
    data: str | Path | None = None,
    cache: str | Path | None = None,
    offline: bool | None = None,
    sources: Sequence[str] = (),
    progress: bool = False,
) -> Path:
    """As `load`, but give the dataset's folder, which `store.read` opens on any machine."""
    return _obtain(name, Locations.resolve(data, cache, offline), sources, progress)[0]


def _obtain(name: str, locations: Locations, sources: Sequence[str], progress: bool) -> tuple[Path, Manifest]:
    name = one_dataset(name, locations.cache)
    try:
        if name in FAMILY_OF:
            return _built_in(name, locations, sources, progress)
        return _imported(locations.imported / name)
    except OSError as error:
        where = error.filename or locations.cache
        raise GraphshiftError(f"Can't prepare {name}: {error.strerror or error} ({where}).") from error


def _imported(folder: Path) -> tuple[Path, Manifest]:
    try:
        # The folder may have been renamed since the import.
        return folder, replace(verify(folder), name=folder.name)
    except DamagedDataset as error:
        raise GraphshiftError(
            f"{error} It was imported, so it can't be rebuilt: restore the folder, or import its file again."
        ) from None


def _built_in(name: str, locations: Locations, sources: Sequence[str], progress: bool) -> tuple[Path, Manifest]:
    options = survey(name, locations)
    wanted = preferred(options, sources)
    problems = []
    for option in wanted:
        try:
            return _serve(option, locations, progress)
        except _Unavailable as error:
            problems.append(f"{option.label}: {error}")
    if not wanted:
        problems.append(f"It has no source that is {' or '.join(sources)}.")
    for option in options:
        if option.at_hand and option not in wanted:
            problems.append(f"What is at hand is {option.label}, but only {' or '.join(sources)} was asked for.")
    raise GraphshiftError("\n  ".join([f"{name} isn't available.", *problems]))


class _Unavailable(GraphshiftError):
    """This source can't be had, though another may be. Files that are at hand but unreadable are a plain error."""


def _serve(option: Option, locations: Locations, progress: bool) -> tuple[Path, Manifest]:
    damage = ""
    if option.folder is not None and option.folder.exists():
        try:
            manifest = verify(option.folder)
        except DamagedDataset as error:
            damage = f"{error} "
            _say(progress, str(error))
        else:
            # Should the raw files go, the build that was used last is the one to serve. A cache may be read-only.
            with suppress(OSError):
                os.utime(option.folder)
            return option.folder, manifest
    if option.files is None:
        try:
            option = _download(option, locations, progress)
        except GraphshiftError as error:
            raise _Unavailable(f"{damage}{error}") from error
    return _build(option, locations, progress)


def _download(option: Option, locations: Locations, progress: bool) -> Option:
    from .downloads import fetch

    recipe = option.recipe
    why = "" if option.blocked else "Its host needs a browser."
    if recipe.downloads and not option.blocked:
        _say(progress and not locations.offline, f"{option.name}: downloading ({recipe.source})")
        try:
            return option.with_files(fetch(recipe, locations, progress), locations)
        except GraphshiftError as error:
            why = str(error)
    raise GraphshiftError(" ".join(filter(None, (option.problem, why, raw.advice(recipe, locations)))))


def _build(option: Option, locations: Locations, progress: bool) -> tuple[Path, Manifest]:
    from .store import write

    name, recipe, folder = option.name, option.recipe, option.folder
    assert folder is not None and option.files is not None
    with alone(folder, progress):
        try:
            return folder, verify(folder)
        except DamagedDataset:
            _say(progress, f"{name}: building ({recipe.source})")
        # Under the lock, any draft is what a killed process left.
        for draft in folder.parent.glob(f".{folder.name}.*.draft"):
            shutil.rmtree(draft, ignore_errors=True)
        job = Job(name, recipe, option.files, folder.with_name(f".{folder.name}.scratch"), locations, progress)
        dataset = resolve_name(f"{__package__}.{recipe.builder}")(job)
        write(dataset, folder)
        shutil.rmtree(job.scratch, ignore_errors=True)
        return folder, verify(folder)


def _say(progress: bool, text: str) -> None:
    if progress:
        print(text, file=sys.stderr, flush=True)
