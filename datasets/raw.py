"""Find a recipe's raw files, tell releases apart, and say what is wrong with them."""

import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import GraphshiftError
from .locations import Locations
from .recipe import Recipe

Files = tuple[Path, ...]


def find(recipe: Recipe, folder: Path) -> Files | None:
    """The recipe's files in this folder, if all are there."""
    found = tuple(path for pattern in recipe.files if (path := _match(folder, pattern)))
    return found if len(found) == len(recipe.files) else None


def supplied(recipe: Recipe, locations: Locations) -> list[Files]:
    """Each whole set of files with the recipe's names under the data folder, whatever they hold."""
    sets = [find(recipe, locations.data / folder) for folder in recipe.folders]
    return [files for files in sets if files is not None]


def download_folder(recipe: Recipe, locations: Locations) -> Path:
    """Each source has its own, since DrugOOD's releases share their file names."""
    return locations.downloads / recipe.key


def downloaded(recipe: Recipe, locations: Locations) -> Files | None:
    """The files of an earlier download, if they are all there and still sound."""
    files = find(recipe, download_folder(recipe, locations))
    return files if files is not None and mismatch(recipe, files) is None else None


def mismatch(recipe: Recipe, files: Files) -> Path | None:
    """The first file that lacks the checksum which the recipe expects of it."""
    for name, path in zip(recipe.files, files, strict=True):
        if name in recipe.checksums and sha256(path) != recipe.checksums[name]:
            return path
    return None


def sha256(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def lacking(recipe: Recipe, locations: Locations) -> str:
    """Which files are missing, and where they were sought."""
    folders = [locations.data / folder for folder in recipe.folders]
    missing = {folder: [name for name in recipe.files if not _match(folder, name)] for folder in folders}
    folder = min(folders, key=lambda folder: len(missing[folder]))
    aside = "" if locations.data.is_dir() else f" (there is no folder {locations.data})"
    return f"{_listed(missing[folder])} not found in {folder}{aside}."


def advice(recipe: Recipe, locations: Locations) -> str:
    """Which files to get from where, and where to put them."""
    address = recipe.page or " and ".join(download.url for download in recipe.downloads)
    return f"Get it from {address}, and put {_listed(list(recipe.files))} in {locations.data / recipe.folders[0]}."


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what parsers raise on a cut-off or foreign file into an error that names the file."""
    try:
        yield
    except (OSError, EOFError, ValueError, OverflowError, zlib.error) as error:
        cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
        raise GraphshiftError(f"Can't read {path}: {cause}. If it is cut off or damaged, get it again.") from error


def _match(folder: Path, pattern: str) -> Path | None:
    return min((path for path in folder.glob(pattern) if path.is_file()), default=None)


def _listed(patterns: list[str], most: int = 10) -> str:
    names = [pattern.replace("[-_]", "-") for pattern in patterns]
    return ", ".join(names) if len(names) <= most else f"{names[0]} and {len(names) - 1} more like it"
