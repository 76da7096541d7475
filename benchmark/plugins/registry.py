"""From what follows `--methods` to classes: built-in names, files, modules and installed entry points."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from msgspec import Struct

from ...datasets.cache.locations import expanded
from ...datasets.errors import GraphshiftError, unknown_name
from ...methods.catalog import BUILT_IN, built_in
from ..storage.records import digest
from ..text import printable_line
from . import importer

if TYPE_CHECKING:
    from ...methods import Method

ENTRY_POINTS = "graphshift.methods"
_loading = ContextVar("loading", default=False)
"""Whether this thread is importing a plug-in."""


class MethodRef(Struct, frozen=True):
    """A method in a form that travels to workers. A plug-in brings its source along."""

    name: str
    spec: str
    """What `resolve` takes to find this method again, from any working folder."""
    version: str
    portable_spec: str = ""
    """The same for a command in a record, which names no folder of this machine."""
    module: str = ""
    attribute: str = ""
    sources: importer.SourceFiles = {}

    def load(self) -> "type[Method]":
        if self.sources:
            module = _import(self.spec, self.module, self.sources)
            cls = getattr(module, self.attribute)
            version = _version(cls, module, self.sources)
        else:
            cls = built_in(self.name)
            version = str(cls.version)
        if version != self.version:
            raise GraphshiftError(
                f"{self.name} has version {version} here, but {self.version} was asked for. "
                "Install the same graphshift on every machine."
            )
        return cls


def resolve(spec: str) -> list[MethodRef]:
    """The methods in `dlg`, `./file.py`, `./file.py:Class`, `package.module:Class` or an entry point."""
    if _loading.get():
        raise GraphshiftError('it starts graphshift as it is imported. Put that under `if __name__ == "__main__":`')
    spec = spec.strip()
    for name in BUILT_IN:
        if _spelling(name) == _spelling(spec):
            return [_built_in_ref(name)]
    target, colon, wanted = spec.rpartition(":")
    if not colon or not wanted.isidentifier():
        target, wanted = spec, ""
    if target.lower().endswith(".py") or "/" in target or os.sep in target:
        return _from_file(Path(target), wanted)
    points = {point.name.lower(): point for point in entry_points(group=ENTRY_POINTS)}
    if point := points.get(spec.lower()):
        return _from_module(point.module, point.attr or "")
    if ("." in target or wanted) and all(part.isidentifier() for part in target.split(".")):
        return _from_module(target, wanted)
    if Path(f"{spec}.py").is_file():
        raise GraphshiftError(f"Unknown method '{spec}'. For the file of that name, give ./{spec}.py.")
    raise unknown_name("method", spec, [*BUILT_IN, *points])


def resolve_all(specs: Iterable[str]) -> list[MethodRef]:
    """Each named method once. Two different methods can't share a name, which is their row."""
    refs: dict[str, MethodRef] = {}
    for spec in specs:
        for ref in resolve(spec):
            first = refs.setdefault(ref.name.lower(), ref)
            if first.version != ref.version or first.name != ref.name:
                raise GraphshiftError(
                    f"{first.spec} and {ref.spec} would share the row '{ref.name}'. Rename one class."
                )
    return list(refs.values())


def built_in_name(cls: type) -> str | None:
    """The name of the built-in method that `cls` is."""
    if not cls.__module__.startswith("graphshift."):
        return None
    return next((name for name in BUILT_IN if built_in(name) is cls), None)


def built_in_bases(cls: type) -> list[str]:
    """The built-in methods that `cls` is or descends from, nearest first."""
    return [name for base in cls.__mro__ if (name := built_in_name(base))]


def describe_error(error: BaseException) -> str:
    """An error in one line of plain text, with the last line of the user's own code that led to it."""
    return printable_line(_describe(error))


def _describe(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        where = error.filename and f" ({_short(error.filename)}, line {error.lineno}: {(error.text or '').strip()})"
        return f"{type(error).__name__}: {error.msg}{where or ''}"
    what = str(error) if isinstance(error, GraphshiftError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    what = " ".join(what.split())[:1000]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if importer.is_loaded_from(frame.filename)]
    if not own and not isinstance(error, GraphshiftError):
        libraries = ("<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
        own = [frame for frame in frames if not frame.filename.startswith(libraries)]
    if not own:
        return what
    return f"{what} ({_short(own[-1].filename)}, line {own[-1].lineno}, in {own[-1].name}: {own[-1].line})"


def _spelling(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _short(filename: str) -> str:
    path = Path(filename)
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name


def _as_utf8(filename: str) -> str:
    """A file's name may be any bytes, and JSON can't hold them all."""
    return os.fsencode(filename).decode(errors="backslashreplace")


def _built_in_ref(name: str) -> MethodRef:
    return MethodRef(name, name, str(built_in(name).version), name)


def _from_file(typed: Path, wanted: str) -> list[MethodRef]:
    path = expanded(typed).resolve()
    if not path.is_file():
        raise GraphshiftError(f"There is no method file {typed} (looked for {path}).")
    name = f"graphshift_plugin_{digest(_as_utf8(str(path)))}"
    with _blame(str(typed)):
        sources = importer.of_file(name, path)
    return _refs(str(path), _as_utf8(f"./{_short(str(path))}"), name, sources, wanted)


def _from_module(name: str, wanted: str) -> list[MethodRef]:
    if name.partition(".")[0] == "graphshift":
        names = {built_in(each).__name__: each for each in BUILT_IN}
        if wanted not in names:
            raise unknown_name("built-in class", wanted, names)
        return [_built_in_ref(names[wanted])]
    with _blame(name):
        sources = importer.of_module(name)
    if not sources:
        raise GraphshiftError(f"There is no Python module '{name}', installed or under {Path.cwd()}.")
    return _refs(name, name, name, sources, wanted)


def _refs(spec: str, portable: str, name: str, sources: importer.SourceFiles, wanted: str) -> list[MethodRef]:
    from ...methods import Method

    with _without_side_effects():
        module = _import(portable, name, sources)
    classes = {
        attribute: cls
        for attribute, cls in vars(module).items()
        if isinstance(cls, type) and issubclass(cls, Method) and not cls.__module__.startswith("graphshift.")
    }
    if wanted and wanted not in classes:
        raise unknown_name(f"method class of {portable},", wanted, classes)
    # Without a class named, the file's helpers stay out: imported classes, private ones and bases that lack a loss.
    chosen = [wanted] if wanted else []
    chosen = chosen or [
        attribute
        for attribute, cls in classes.items()
        if cls.__module__ == name and attribute == cls.__name__ and attribute[0] != "_" and cls.loss is not Method.loss
    ]
    if not chosen:
        raise GraphshiftError(
            f"{portable} defines no method: a subclass of graphshift.methods.Method with `forward` and `loss`, or of "
            "a built-in method such as ERM."
        )
    refs = []
    for attribute in chosen:
        cls = classes[attribute]
        _check(cls, portable)
        version = _version(cls, module, sources)
        full, short = f"{spec}:{attribute}", f"{portable}:{attribute}"
        refs.append(MethodRef(cls.__name__, full, version, short, name, attribute, sources))
    return refs


def _check(cls: "type[Method]", where: str) -> None:
    if _spelling(cls.__name__) in map(_spelling, BUILT_IN):
        raise GraphshiftError(f"{cls.__name__} in {where} has the name of a built-in method. Rename the class.")
    own = vars(cls.Config)
    if not is_dataclass(cls.Config) or (own.get("__annotations__") and "__dataclass_fields__" not in own):
        raise GraphshiftError(f"{cls.__name__}.Config in {where} needs @dataclass(frozen=True) above it.")


def _version(cls: type, module: ModuleType, sources: importer.SourceFiles) -> str:
    """A hash of the source and of the built-in methods that it extends or imports. Moving the files leaves it alone."""
    imported = [value for value in vars(module).values() if isinstance(value, type)]
    used = {name for each in [cls, *imported] for name in built_in_bases(each)}
    return digest([sorted(source.text for source in sources.values()), {name: built_in(name).version for name in used}])


def _import(spec: str, name: str, sources: importer.SourceFiles) -> ModuleType:
    with _blame(spec):
        return importer.load(name, sources)


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """Workers inherit this process's working folder, environment and import path, so a plug-in mustn't change them."""
    from ..training.isolation import preserved

    path = list(sys.path)
    try:
        with preserved():
            yield
    finally:
        # The plug-in's later imports may need the folders that it has added. At the end, they hide no other module.
        sys.path[:] = [*path, *(entry for entry in sys.path if entry not in path)]


@contextmanager
def _blame(spec: str) -> Iterator[None]:
    token = _loading.set(True)
    try:
        yield
    except (Exception, SystemExit) as error:
        raise GraphshiftError(f"Can't load {spec}: {describe_error(error)}") from error
    finally:
        _loading.reset(token)
