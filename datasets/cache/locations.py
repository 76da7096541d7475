"""Where raw files are sought and built datasets are kept."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from ..errors import GraphshiftError

_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("", "0", "false", "no", "off"), False)


@dataclass(frozen=True)
class Locations:
    """`data` is only ever read. Everything that graphshift downloads, builds or imports goes under `cache`."""

    data: Path
    cache: Path
    offline: bool

    @classmethod
    def resolve(
        cls, data: str | Path | None = None, cache: str | Path | None = None, offline: bool | None = None
    ) -> "Locations":
        """Take what isn't given from GRAPHSHIFT_DATA, GRAPHSHIFT_CACHE and GRAPHSHIFT_OFFLINE, or else the defaults."""
        cache = _folder("cache", cache or variable("GRAPHSHIFT_CACHE") or user_data_path("graphshift", False))
        data = _folder("data", data or variable("GRAPHSHIFT_DATA") or cache / "raw")
        if offline is None:
            value = os.environ.get("GRAPHSHIFT_OFFLINE", "")
            if (offline := _SWITCH.get(value.strip().lower())) is None:
                raise GraphshiftError(f"GRAPHSHIFT_OFFLINE is '{value}', but it must be 1 or 0.")
        return cls(data, cache, offline)

    @property
    def built(self) -> Path:
        return self.cache / "built"

    @property
    def downloads(self) -> Path:
        return self.cache / "downloads"

    @property
    def imported(self) -> Path:
        return self.cache / "imported"


def variable(name: str) -> str | None:
    """An environment variable's value. One that is empty or blank counts as unset."""
    value = os.environ.get(name, "")
    return value if value.strip() else None


def expanded(path: str | Path) -> Path:
    """A path as typed. Python, and a shell given `--out=~/results`, leave its tilde alone."""
    if not str(path).strip():
        raise GraphshiftError("A path is empty. Give a file or a folder, or '.' for the working folder.")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise GraphshiftError(f"{path} starts with the home folder of an unknown user. Yours is ~/.") from None


def _folder(role: str, path: str | Path) -> Path:
    folder = expanded(path).absolute()
    if folder.is_file():
        raise GraphshiftError(f"The {role} folder {folder} is a file. Give --{role} a folder.")
    return folder
