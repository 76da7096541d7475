"""Fetch a recipe's files from their publisher, verify them, and take them out of their archive."""

import shutil
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pooch
import requests

from . import raw
from .errors import GraphshiftError
from .locations import Locations
from .locks import alone
from .recipe import Download, Recipe

TIMEOUT_SECONDS = 30
LARGEST_MEMBER = 1 << 30
"""In bytes. The largest real one is under a hundredth of this."""


def fetch(recipe: Recipe, locations: Locations, progress: bool = False) -> raw.Files:
    """The recipe's files under the cache. Only whole, verified files ever get their proper names there."""
    folder = raw.download_folder(recipe, locations)
    with alone(folder, progress):
        if (files := raw.downloaded(recipe, locations)) is not None:
            return files
        if locations.offline:
            raise GraphshiftError("Downloads are off (--offline or GRAPHSHIFT_OFFLINE).")
        # Under the lock, anything in it is what a killed process left.
        incoming = folder / ".incoming"
        shutil.rmtree(incoming, ignore_errors=True)
        try:
            for download in recipe.downloads:
                _fetch_one(download, recipe, folder, incoming, progress)
        finally:
            shutil.rmtree(incoming, ignore_errors=True)
        return tuple(folder / name for name in recipe.files)


def _fetch_one(download: Download, recipe: Recipe, folder: Path, incoming: Path, progress: bool) -> None:
    try:
        path = _transfer(download, incoming, progress)
        names = [download.file] if download.file in recipe.files else _unpack(path, recipe, incoming)
        for name in names:
            if name in recipe.checksums and raw.sha256(incoming / name) != recipe.checksums[name]:
                raise ValueError(f"{name} has the wrong checksum")
    except (requests.exceptions.ChunkedEncodingError, EOFError) as error:
        raise GraphshiftError(f"The download of {download.url} was cut off.") from error
    except requests.HTTPError as error:
        raise GraphshiftError(
            f"The download of {download.url} failed: {str(error).partition(' for url')[0]}."
        ) from error
    except (requests.ConnectionError, requests.Timeout) as error:
        raise GraphshiftError(f"The download of {download.url} failed: the host doesn't answer.") from error
    except (BadZipFile, zlib.error) as error:
        raise GraphshiftError(f"The download of {download.url} isn't a whole zip archive.") from error
    except (OSError, ValueError, RuntimeError) as error:
        raise GraphshiftError(f"The download of {download.url} failed: {error}.") from error
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (incoming / name).replace(folder / name)


def _transfer(download: Download, incoming: Path, progress: bool) -> Path:
    incoming.mkdir(parents=True, exist_ok=True)
    path = incoming / download.file
    # The downloader alone, as pooch.retrieve deletes a file with the wrong checksum before one can see what it was.
    pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)(download.url, path, None)
    with path.open("rb") as file:
        if file.read(1024).lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise ValueError("the host sent a web page in place of the file, so it may need a browser")
    if download.checksum is not None:
        algorithm, expected = download.checksum.split(":")
        if (found := pooch.file_hash(path, algorithm)) != expected:
            raise ValueError(f"it has the wrong checksum ({algorithm} {found}, not {expected})")
    return path


def _unpack(path: Path, recipe: Recipe, incoming: Path) -> list[str]:
    """Copy out the wanted files under the recipe's own names, so no path or link in the archive decides anything.

    Files that only a sibling dataset needs are taken too, which saves fetching the same archive for each.
    """
    names = []
    with ZipFile(path) as archive:
        for name in dict.fromkeys([*recipe.files, *recipe.checksums]):
            matches = [member for member in archive.infolist() if f"/{member.filename}".endswith(f"/{name}")]
            if not matches:
                if name in recipe.files:
                    raise ValueError(f"the archive has no {name}")
                continue
            member = min(matches, key=lambda member: member.filename.count("/"))
            if member.file_size > LARGEST_MEMBER:
                raise ValueError(f"{name} would unpack to {member.file_size:,} bytes")
            (incoming / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as packed, (incoming / name).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            names.append(name)
    return names
